// Passes messages between a stdio client and the remote server, which has all the tools. Only they go to stdout.
import { finished } from "node:stream/promises";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import {
  CancelledNotificationSchema,
  ErrorCode,
  isJSONRPCRequest,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  type JSONRPCRequest,
  type RequestId,
} from "@modelcontextprotocol/sdk/types.js";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { warn } from "./print.ts";

/** The SDK's own client never tells that a stream was cut before its answer, so its caller would wait for ever. */
async function* messagesOf(response: Response): AsyncGenerator<unknown> {
  const type = response.headers.get("content-type") ?? "";
  if (type.startsWith("application/json")) return yield await response.json();
  if (!type.startsWith("text/event-stream") || !response.body) throw new Error(`it answered ${response.status}`);
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { data } of events) yield JSON.parse(data);
}

export async function relay(url: URL, token: string): Promise<void> {
  // The server should be the one to refuse a message that is too large, since that does not end the session.
  const stdio = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: 4 * LIMITS.inlineBodyBytes });
  const underWay = new Map<RequestId, AbortController>();
  const headers: Record<string, string> = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };

  async function ask(request: JSONRPCRequest, signal: AbortSignal): Promise<void> {
    const body = JSON.stringify(request);
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
    for await (const each of messagesOf(response)) {
      // An error at the door cannot name its request.
      const named = response.ok ? each : { ...(each as object), id: request.id };
      const { data: message } = JSONRPCMessageSchema.safeParse(named);
      if (!message) throw new Error(`it answered ${response.status}, and not as an MCP server`);
      if (request.method === "initialize" && "result" in message)
        headers["mcp-protocol-version"] = `${message.result.protocolVersion}`;
      await stdio.send(message);
      if ("id" in message) return;
    }
    throw new Error("the connection closed before the answer");
  }

  /** The server keeps no state, so a notification could tell it nothing. */
  async function pass(message: JSONRPCMessage): Promise<void> {
    const cancelled = CancelledNotificationSchema.safeParse(message).data?.params.requestId;
    if (cancelled !== undefined) underWay.get(cancelled)?.abort();
    if (!isJSONRPCRequest(message)) return;
    const [{ id }, control] = [message, new AbortController()];
    underWay.set(id, control);
    try {
      await ask(message, control.signal);
    } catch (cause) {
      const text = `no answer from ${url}: ${messageOf((cause as Error).cause ?? cause)}. The call may have had its effect`;
      const error = { code: ErrorCode.InternalError, message: text };
      if (!control.signal.aborted) await stdio.send({ jsonrpc: "2.0", id, error });
    } finally {
      underWay.delete(id);
    }
  }

  stdio.onmessage = pass;
  stdio.onerror = () => warn("ignored input that is not a JSON-RPC message, or is too large");
  await stdio.start();
  // The process then lasts until what is under way has been answered.
  await finished(process.stdin);
}
