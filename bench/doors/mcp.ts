import type { Contender, ExecResult } from "../contender.ts";

const HEADERS = { accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25" };

interface Answer {
  result?: { isError?: boolean; content: Array<{ text: string }> };
}

export function mcpDoor(native: Contender): Contender {
  async function call(name: string, input: object): Promise<string> {
    const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } };
    const body = await native.http.send("POST", "/mcp", request, HEADERS);
    // A slow answer is the last event of a stream.
    const { result } = JSON.parse(body.startsWith("{") ? body : body.slice(body.lastIndexOf("\ndata: ") + 7)) as Answer;
    if (!result?.content[0] || result.isError) throw new Error(`${name} answered ${body.slice(0, 500)}`);
    return result.content[0].text;
  }

  async function exec(sandboxId: string, argv: string[]): Promise<ExecResult> {
    const [told = "", code] =
      /^\[exit code (\d+)\]/.exec(await call("exec", { sandboxId, command: argv.join(" ") })) ?? [];
    return { exitCode: told ? Number(code) : null, stdoutBytes: null };
  }

  return {
    ...native,
    name: "MCP",
    create: async () => (JSON.parse(await call("create_sandbox", {})) as { sandboxId: string }).sandboxId,
    exec,
    stream: exec,
    writeFile: async (sandboxId, path, bytes) =>
      void (await call("write_file", { sandboxId, path, content: bytes.toString("base64"), encoding: "base64" })),
    readFile: async (sandboxId, path) =>
      Buffer.from(await call("read_file", { sandboxId, path, encoding: "base64" }), "base64"),
    remove: async (sandboxId) => void (await call("delete_sandbox", { sandboxId })),
  };
}
