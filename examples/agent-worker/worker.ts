// A Worker that gives a model a sandbox. POST a task, and get the model's answer.
import Anthropic from "@anthropic-ai/sdk";
import { type SandboxHandle, Sandplane } from "sandplane";

interface Env {
  /** What callers send as a bearer token. */
  AGENT_KEY: string;
  SANDPLANE_URL: string;
  SANDPLANE_TOKEN: string;
  ANTHROPIC_API_KEY: string;
  MODEL_URL: string;
  MODEL: string;
}

const MAX_TURNS = 20;
const MAX_OUTPUT = 10_000;

const SHELL: Anthropic.Tool = {
  name: "shell",
  description: "Runs a command in a Linux sandbox with no network. Files last from one call to the next.",
  input_schema: { type: "object", properties: { command: { type: "string" } }, required: ["command"] },
};

async function runTool(sandbox: SandboxHandle, call: Anthropic.ToolUseBlock): Promise<Anthropic.ToolResultBlockParam> {
  const result = { type: "tool_result", tool_use_id: call.id } as const;
  const { command } = call.input as { command?: unknown };
  if (typeof command !== "string") return { ...result, is_error: true, content: "command must be a string" };
  // A command that fails or times out does not throw, so the model sees how it ended and can try again.
  const { end, stdout, stderr } = await sandbox.exec(command, { timeoutMs: 60_000 });
  const content = JSON.stringify({ end, stdout: stdout.slice(-MAX_OUTPUT), stderr: stderr.slice(-MAX_OUTPUT) });
  return { ...result, is_error: end.reason !== "exited" || end.exitCode !== 0, content };
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    if (!env.AGENT_KEY || request.headers.get("authorization") !== `Bearer ${env.AGENT_KEY}`) {
      return new Response("send AGENT_KEY as a bearer token\n", { status: 401 });
    }
    const model = new Anthropic({ baseURL: env.MODEL_URL, apiKey: env.ANTHROPIC_API_KEY });
    const plane = new Sandplane({ url: env.SANDPLANE_URL, token: env.SANDPLANE_TOKEN });
    // It is deleted on return. The TTL covers a Worker that is cut off first.
    await using sandbox = await plane.sandboxes.create({ ttlMs: 3_600_000 });

    const messages: Anthropic.MessageParam[] = [{ role: "user", content: await request.text() }];
    for (let turn = 0; turn < MAX_TURNS; turn++) {
      const reply = await model.messages.create({ model: env.MODEL, max_tokens: 4096, tools: [SHELL], messages });
      if (reply.stop_reason !== "tool_use") {
        return new Response(reply.content.map((block) => (block.type === "text" ? block.text : "")).join(""));
      }
      const results = [];
      for (const block of reply.content) if (block.type === "tool_use") results.push(await runTool(sandbox, block));
      messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
    }
    return new Response(`no answer after ${MAX_TURNS} turns\n`, { status: 502 });
  },
};
