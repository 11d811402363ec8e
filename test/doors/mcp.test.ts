import { createServer } from "node:http";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { BIN, startCli } from "../clients/cli.ts";
import { needKernels } from "../code/support.ts";
import { team } from "../policy/support.ts";
import { atOnce, PROBED_WORKER } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { startStack } from "../support/stack.ts";
import { connectMcp, followHints, hintIn, mcpOverHttp } from "./support.ts";

needKernels();
const stack = await startStack({ main: PROBED_WORKER, previewDomain: "localhost" });
afterAll(() => stack.stop());
const mcp = await mcpOverHttp(stack);
const { sandboxId } = JSON.parse(await mcp.ok("create_sandbox", { name: "shared" }));
const ok = (name, input) => mcp.ok(name, { sandboxId, ...input });
const call = (name, input, options) => mcp.call(name, { sandboxId, ...input }, options);
const put = (path, bytes) => ok("write_file", { path, content: bytes.toString("base64"), encoding: "base64" });
const get = async (path) => Buffer.from(await ok("read_file", { path, encoding: "base64" }), "base64");
const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}é€\n`).join("");
const env = { SANDPLANE_URL: stack.url, SANDPLANE_TOKEN: stack.token };

describe.concurrent("over HTTP", () => {
  test("each tool is described, and says whether it changes anything", async () => {
    const { tools } = await mcp.client.listTools();
    for (const tool of tools)
      expect(tool).toMatchObject({ description: expect.any(String), inputSchema: { additionalProperties: false } });
    const reading = tools.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name);
    expect(reading).toEqual(["list_sandboxes", "read_output", "read_run", "read_file", "list_files"]);
    expect(JSON.stringify(tools), "some models take no references").not.toContain("$ref");
  });

  test("a sandbox is created, listed and deleted", async () => {
    const made = JSON.parse(await mcp.ok("create_sandbox", { name: "own", env: { A: "b" } }));
    const own = { sandboxId: made.sandboxId };
    expect(await ok("exec", { ...own, command: "echo $A" })).toBe("[exit code 0]\n[stdout]\nb\n");
    expect(JSON.parse(await mcp.ok("list_sandboxes", { name: "own" }))).toEqual(made);
    await ok("delete_sandbox", own);
    expect((await call("exec", { ...own, command: "true" })).text).toMatch(/^not_found: .*\nlist_sandboxes/);
  });

  test("an exec takes input, and tells how it ended", async () => {
    const command = "cat; pwd >&2; exit 3";
    expect(await ok("exec", { command, stdin: "é", cwd: "/tmp" })).toBe("[exit code 3]\n[stdout]\né\n[stderr]\n/tmp\n");
    const late = await call("exec", { command: "sleep 60", timeoutMs: 50 });
    expect(late).toMatchObject({ isError: true, text: expect.stringContaining("larger timeoutMs") });
  });

  test("long output is cut, and its hints lead to every byte", async () => {
    const text = await ok("exec", { command: "seq 12000 | sed 's/$/é€/'" });
    expect(Buffer.byteLength(text)).toBeLessThan(13_000);
    expect(text).toMatch(/\n12000é€\n$/);
    expect(await followHints(mcp, text)).toBe(`[exit code 0]\n[stdout]\n${numbers(12_000)}\n[exit code 0]`);
  });

  test("output beyond what a result holds is counted and read exactly", async () => {
    const { before, what, tool, input, after } = hintIn(await ok("exec", { command: "seq 300000 >&2" }));
    const all = Array.from({ length: 300_000 }, (_, index) => `${index + 1}\n`).join("");
    expect(input.offset + Number.parseInt(what, 10) + after.length).toBe(all.length);
    const start = before.replace("[exit code 0]\n[stderr]\n", "") + hintIn(await ok(tool, input)).before;
    expect(start).toBe(all.slice(0, 28 * 1024));
  });

  test("a background command is followed and killed", async ({ expect }) => {
    const { tool, input } = hintIn(await ok("exec", { command: "echo up; sleep 60", background: true }));
    await expect
      .poll(async () => hintIn(await ok(tool, { ...input, waitMs: 50 })))
      .toMatchObject({
        before: "up\n",
        what: "still running",
        input: { offset: 3 },
      });
    await ok("kill_exec", { execId: input.execId });
    expect(await ok(tool, { ...input, waitMs: 20_000 })).toBe("up\n\n[killed]");
  });

  test("a slow call reports progress until its answer", async () => {
    const command = "until [ -e slow ]; do sleep 0.1; done; echo done";
    const onprogress = () => ok("write_file", { path: "slow", content: "" });
    expect((await call("exec", { command }, { onprogress })).text).toBe("[exit code 0]\n[stdout]\ndone\n");
  });

  test("code keeps its state, and its long output can be read on", async () => {
    await ok("run_code", { language: "bash", code: "count=9000" });
    const text = await ok("run_code", { language: "bash", code: "seq $count | sed 's/$/é€/'" });
    expect(await followHints(mcp, text)).toBe(`[ok]\n[stdout]\n${numbers(9000)}\n[end]`);
    const failed = await call("run_code", { language: "javascript", code: "throw new RangeError('no')" });
    expect(failed).toMatchObject({ isError: true, text: expect.stringContaining("RangeError: no") });
  });

  test("Python's images come back as images, and its tracebacks without colours", async () => {
    const data = "iVBORw0KGgo=";
    const code = `display({"image/png": "${data}", "text/plain": "a plot"}, raw=True); 1 / 0`;
    const { content, text } = await call("run_code", { code });
    expect(content[1]).toEqual({ type: "image", mimeType: "image/png", data });
    expect(text).toMatch(/a plot.*ZeroDivisionError: division by zero$/s);
    expect(text).not.toContain("\x1b");
  });

  test("files and folders are read page by page", async () => {
    await ok("write_file", { path: "pages/text", content: numbers(9000) });
    expect(await followHints(mcp, await ok("read_file", { path: "pages/text" }))).toBe(numbers(9000));
    await ok("exec", { command: "cd pages; touch $(seq 300)" });
    expect(await ok("read_file", { path: "pages/1" })).toBe("[no bytes]");
    const listed = (await followHints(mcp, await ok("list_files", { path: "pages" }), "\n")).split("\n");
    expect(new Set(listed).size).toBe(301);
    expect((await call("read_file", { path: "pages/1", offset: 1 })).error.field).toBe("offset");
  });

  test("a large file is written whole, and one that is not text says how to get its bytes", async () => {
    await put("large", Buffer.alloc(3_000_000, 0xff));
    expect(await ok("exec", { command: "wc -c < large" })).toContain("3000000");
    const { tool, input } = hintIn(await ok("read_file", { path: "large", offset: 2_999_997 }));
    expect(await ok(tool, input)).toBe("////");
  });

  test.for([
    ["CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
    ["CRLF, where one line becomes two", "a\r\nb\r\n", "b", "x\ny", "a\r\nx\r\ny\r\n"],
    ["mixed line ends", "a\r\nb\nc\n", "b\nc", "x\ny", "a\r\nx\ny\n"],
    [
      "a byte order mark and bytes that are not UTF-8",
      "\xef\xbb\xbf\xe9 a \xff\0",
      "a",
      "$&",
      "\xef\xbb\xbf\xe9 $& \xff\0",
    ],
  ])("an edit keeps %s", async ([path, before, oldText, newText, after]) => {
    await put(path, Buffer.from(before, "latin1"));
    await ok("edit_file", { path, oldText, newText });
    expect((await get(path)).toString("latin1")).toBe(after);
  });

  test("an edit must match once, and keeps a symlink and a mode", async () => {
    await ok("exec", { command: "echo 'é é' > twice; chmod 750 twice; ln -s twice link" });
    const edit = { path: "link", oldText: "é", newText: "€" };
    expect((await call("edit_file", edit)).text).toContain("more than once");
    expect(await ok("edit_file", { ...edit, replaceAll: true })).toBe("Replaced 2 occurrences.");
    expect((await call("edit_file", edit)).text).toContain("is not in the file");
    expect((await call("edit_file", { ...edit, path: "absent" })).error.code).toBe("not_found");
    expect(await ok("exec", { command: "cat twice; stat -c %a twice" })).toContain("€ €\n750\n");
  });

  test("edits at once all take effect", async () => {
    const [path, words] = ["edited", (word) => Array.from({ length: 12 }, (_, at) => `${word}${at};`).join("")];
    await ok("write_file", { path, content: words("a") });
    await atOnce(12, (at) => ok("edit_file", { path, oldText: `a${at};`, newText: `b${at};` }));
    expect(await ok("read_file", { path })).toBe(words("b"));
  });

  test("an edit never undoes a write", async () => {
    const path = "raced";
    for (let round = 0; round < 6; round++) {
      // A large file keeps the edit busy between its read and its end.
      await ok("exec", { command: `{ echo old; head -c 4000000 /dev/zero; } > ${path}` });
      const edit = () => ok("edit_file", { path, oldText: "old", newText: "old" });
      await Promise.all([edit(), edit(), ok("write_file", { path, content: "old, and written" })]);
      expect((await ok("read_file", { path })).slice(0, 20)).toBe("old, and written");
    }
  });

  test("a preview is the one that the API lists", async () => {
    const { url } = JSON.parse(await ok("preview", { port: 3000 }));
    const { items } = await stack.api.ok("GET", `/v1/sandboxes/${sandboxId}/previews`);
    expect(items).toMatchObject([{ port: 3000, public: false, url: `${new URL(url).origin}/` }]);
  });

  test("an approval says what to do, and then the same call goes through", async () => {
    const { agent, decide } = await team(stack);
    const own = await mcpOverHttp(agent);
    const input = { sandboxId: (await agent.create({ tier: "read_only" })).id, command: "echo ran" };
    const { text, error } = await own.call("exec", input);
    expect(text).toContain(`sandplane approvals approve ${error.approvalId}`);
    await decide({ body: { error } }, "approve");
    expect(await own.ok("exec", input)).toContain("ran");
  });

  test("bad requests name their fault", async () => {
    expect((await call("exec", { cmd: "ls" })).text).toMatch(/^invalid: cmd: unknown field/);
    expect((await call("exec", {})).text).toMatch(/^invalid: command:/);
    await expect(call("nothing")).rejects.toThrow("there is no tool nothing");
    await expect(mcpOverHttp({ ...stack, token: "sp_unknown" })).rejects.toThrow("the token is not known");
    for (const body of ["{", "[]"]) expect((await stack.api.raw("POST", "/mcp", { body })).status).toBe(400);
  });
});

test("a warm call asks nothing of D1", async () => {
  const queries = async () => (await probeOf(stack).seen()).workerQueries;
  // The token's lease may end in any one round.
  const round = async () => {
    const before = await queries();
    await ok("exec", { command: "echo a > warm" });
    await ok("edit_file", { path: "warm", oldText: "a", newText: "b" });
    await ok("read_file", { path: "warm" });
    return (await queries()) - before;
  };
  await expect.poll(round, { timeout: 10_000 }).toBe(0);
});

describe("sandplane mcp", () => {
  const lines = (...messages) => messages.map((each) => `${JSON.stringify({ jsonrpc: "2.0", ...each })}\n`).join("");
  const pingWith = async (own) => {
    const { child, done } = startCli(["mcp"], { ...env, ...own });
    child.stdin.end(`not JSON\n${lines({ id: 7, method: "ping" })}`);
    const { code, stdout } = await done;
    expect(code).toBe(0);
    return JSON.parse(stdout);
  };

  test("serves the same tools to the official client, with progress", async () => {
    const own = await connectMcp(new StdioClientTransport({ command: process.execPath, args: [BIN, "mcp"], env }));
    onTestFinished(() => own.client.close());
    expect(await own.client.listTools()).toEqual(await mcp.client.listTools());
    const command = "until [ -e relayed ]; do sleep 0.1; done; wc -c < relayed";
    const onprogress = () => own.ok("write_file", { sandboxId, path: "relayed", content: "é".repeat(300_000) });
    expect((await own.call("exec", { sandboxId, command }, { onprogress })).text).toContain("600000");
  });

  test("prints only answers, also after its input has ended or its token is refused", async () => {
    expect(await pingWith({})).toEqual({ jsonrpc: "2.0", id: 7, result: {} });
    expect(await pingWith({ SANDPLANE_TOKEN: "sp_x" })).toMatchObject({
      id: 7,
      error: { message: "the token is not known" },
    });
  });

  test("answers a request whose stream ends early", async () => {
    const server = createServer((_, response) =>
      response.writeHead(200, { "content-type": "text/event-stream" }).end(),
    );
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => server.close());
    const { error } = await pingWith({ SANDPLANE_URL: `http://127.0.0.1:${server.address().port}` });
    expect(error.message).toContain("closed before the answer");
  });
});
