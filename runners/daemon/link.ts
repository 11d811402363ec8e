import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { WebSocket } from "ws";
import { backoffMs } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { CLOSE_REMOVED, type HubMethods, PING, PROTOCOL_VERSION } from "../../protocol/link.ts";
import { Peer, type Serve } from "../../protocol/peer.ts";
import { noteTraffic } from "./garbage.ts";
import { type Identity, refusalOf } from "./identity.ts";

/** Well under the time that a waiting client allows for a runner to come back. */
const LONGEST_RETRY_MS = 5000;
const GOING_AWAY = 1001;

export interface LinkOptions {
  identity: Identity;
  log: Logger;
  serve: Serve;
  /** Says hello. Calls from the hub wait until it has finished. */
  greet(hub: Peer<HubMethods>): Promise<void>;
  signal: AbortSignal;
}

/** The control plane will not have this runner, and trying again cannot help. */
export class Removed extends Error {}

/** Resolves, with the cause, when the connection has ended. */
function connectOnce({ identity, serve, greet, signal }: LinkOptions, onRefused: () => void): Promise<string> {
  const credential = identity.credentials.current;
  const url = `${identity.url.replace(/^http/, "ws")}/v1/runners/connect?protocol=${PROTOCOL_VERSION}`;
  const socket = new WebSocket(url, {
    headers: { authorization: `Bearer ${credential}` },
    perMessageDeflate: false,
    handshakeTimeout: LIMITS.silenceMs,
  });
  const ended = Promise.withResolvers<string>();
  let greeting: Promise<void> | undefined;
  const hub = new Peer<HubMethods>({
    side: "dialer",
    serve: (...call) => (greeting ? greeting.then(() => serve(...call)) : serve(...call)),
    send: (bytes) => {
      socket.send(bytes);
      noteTraffic(bytes.length);
    },
    close: ({ message }) => ended.resolve(message),
  });

  // Counted in pings, not by the clock, so that a stall of this process is not taken for the hub's silence.
  let unanswered = 0;
  const pinger = setInterval(() => {
    if (++unanswered * LIMITS.pingMs > LIMITS.silenceMs) hub.close("the control plane went silent");
    else if (socket.readyState === WebSocket.OPEN) socket.send(PING);
  }, LIMITS.pingMs);
  const leave = (): void => {
    socket.close(GOING_AWAY);
    setTimeout(() => hub.close("the runner is stopping"), 1000).unref();
  };
  signal.addEventListener("abort", leave);

  const open = async (): Promise<void> => {
    identity.credentials.accepted(credential);
    await greet(hub);
  };
  socket.on("open", () => {
    greeting = open();
    greeting.then(
      () => (greeting = undefined),
      (error) => hub.close(`the hello failed: ${messageOf(error)}`),
    );
  });
  socket.on("message", (data: Buffer, binary) => {
    unanswered = 0;
    if (binary) hub.receive(data);
    noteTraffic(data.length);
  });
  socket.on("unexpected-response", async (_, response: IncomingMessage) => {
    const cause = refusalOf(response.statusCode, await text(response).catch(() => ""));
    if (response.statusCode === 403) ended.reject(new Removed(cause));
    if (response.statusCode === 401) {
      identity.credentials.refused(credential);
      onRefused();
    }
    hub.close(cause);
  });
  socket.on("error", (error) => hub.close(error.message));
  socket.on("close", (code, reason) => {
    if (code === CLOSE_REMOVED) ended.reject(new Removed("this runner was removed from its control plane"));
    hub.close(`the socket closed with ${code} ${reason}`.trim());
  });

  return ended.promise.finally(() => {
    clearInterval(pinger);
    signal.removeEventListener("abort", leave);
    socket.terminate();
  });
}

/** Keeps the runner connected to its hub until the signal aborts. */
export async function stayConnected(options: LinkOptions): Promise<void> {
  const { identity, log, signal } = options;
  let refusals = 0;
  let lastCause = "";
  for (let attempt = 0; !signal.aborted; attempt++) {
    const since = performance.now();
    const before = refusals;
    const cause = await connectOnce(options, () => refusals++);
    if (signal.aborted) return;
    if (refusals === before) refusals = 0;
    else if (refusals % identity.credentials.count !== 0) continue;
    else await identity.rejoin();
    if (performance.now() - since > 1000) attempt = 0;
    if (attempt === 0 || cause !== lastCause) log.warn({ cause }, "not connected to the control plane");
    lastCause = cause;
    await sleep(backoffMs(attempt, 50, LONGEST_RETRY_MS), undefined, { signal }).catch(() => {});
  }
}
