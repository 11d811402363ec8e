import { beforeAll, describe, test } from "vitest";
import { type SandboxHandle, Sandplane } from "../../client/sdk/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { mint } from "../policy/support.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import { needKernels } from "./support.ts";

needKernels();
const stack = useStack();
let sandplane: Sandplane;
let sandbox: SandboxHandle;

beforeAll(async () => {
  await stack.addRunner();
  sandplane = new Sandplane({ url: stack.url, token: stack.token });
  sandbox = await sandplane.sandboxes.create({ env: { WHO: "sandbox" }, limits: { memoryMb: 1024 } });
});

const textOf = ({ results }) => results.find(({ main }) => main)?.data["text/plain"];

async function inContext(language, cwd?) {
  const { id: contextId } = await sandbox.contexts.create({ language, cwd });
  const run = (code, options = {}) => sandbox.runCode(code, { contextId, ...options });
  return { contextId, run };
}

async function untilOutput(run) {
  for await (const { type } of run) if (type === "stdout") return;
}

const LANGUAGES = {
  python: {
    set: "x = 41",
    show: "print(x + 1)",
    streams: "import sys; print('é😀', end=''); print('err', file=sys.stderr)",
    place: "import os; print(os.environ['WHO'], os.getcwd(), os.getuid())",
    fails: ["1/0", "def ("],
    hangs: ["print('in', flush=True)\nwhile True: pass", "import time; print('in', flush=True); time.sleep(99)"],
    dies: "import os; os._exit(3)",
  },
  javascript: {
    set: "const x = await Promise.resolve(41)",
    show: "console.log(x + 1)",
    streams: "process.stdout.write('é😀'); console.error('err')",
    place: "console.log(process.env.WHO, process.cwd(), process.getuid())",
    fails: ["null.a", "function (", "await Promise.reject(1)"],
    hangs: [
      "console.log('in'); for (;;);",
      "console.log('in'); await new Promise(() => {})",
      "await new Promise((go) => setTimeout(go, 1)); console.log('in'); for (;;);",
    ],
    dies: "process.exit(3)",
  },
  bash: {
    set: "x=41 # it's\n",
    show: "echo $((x + 1))",
    streams: "cat; printf é😀; cat >&2 <<END\nerr\nEND",
    place: "sh -c 'echo $WHO $PWD $(id -u)'",
    fails: ["false", "if (", "echo 'open"],
    hangs: ["echo in; while :; do :; done", "f() { sh -c 'echo in; exec sleep 99'; sleep 99; }; f; sleep 99"],
    dies: "exit 3",
  },
};

describe.concurrent.for(Object.entries(LANGUAGES))("%s", ([language, code]) => {
  test("keeps its state through errors, interrupts and timeouts, and starts afresh after a death", async ({
    expect,
  }) => {
    const { contextId, run } = await inContext(language, "/tmp");
    expect(await run(code.place, { env: { WHO: "it's $run" } })).toMatchObject({ stdout: "it's $run /tmp 1000\n" });
    expect(await run(code.place)).toMatchObject({ stdout: "sandbox /tmp 1000\n", stderr: "", executionCount: 2 });
    expect(await run(code.set)).toMatchObject({ status: "ok", error: null, results: [], truncated: false });
    expect(await run(code.streams)).toMatchObject({ stdout: "é😀", stderr: "err\n" });
    expect(await run("")).toMatchObject({ status: "ok" });
    for (const each of code.fails) expect(await run(each), each).toMatchObject({ status: "error" });
    for (const each of code.hangs) {
      const hung = await sandbox.runs.start(each, { contextId });
      await untilOutput(hung);
      expect(await run(code.dies, { timeoutMs: 1 })).toMatchObject({ status: "timed_out", executionCount: null });
      await hung.interrupt();
      expect(await hung.wait(), each).toMatchObject({
        status: "interrupted",
        error: { value: "the run was interrupted" },
      });
    }
    expect(await run(code.hangs[1], { timeoutMs: 300 })).toMatchObject({ status: "timed_out" });
    expect(await run(code.show)).toMatchObject({ stdout: "42\n", stderr: "" });

    const value = expect.stringContaining("exited with 3");
    expect(await run(code.dies)).toMatchObject({ status: "kernel_died", error: { name: "KernelDied", value } });
    expect(await run(code.set)).toMatchObject({ status: "ok", executionCount: 1, stderr: "" });
    await sandbox.contexts.delete(contextId);
    await expect(run(code.set)).rejects.toMatchObject({ code: "not_found" });
  });
});

describe.concurrent("runs", () => {
  test("Python gives tracebacks and its children's output, whatever its folder holds", async ({ expect }) => {
    await sandbox.exec("mkdir own; echo 'raise SystemExit' >own/json.py; echo 'n = 7' >own/mine.py");
    const { run } = await inContext("python", "own");
    expect(textOf(await run("import mine, asyncio; await asyncio.sleep(0); mine.n"))).toBe("7");
    expect(await run("import os; os.system('echo child');")).toMatchObject({ stdout: "child\n" });
    const { error } = await run("1/0");
    expect(error).toMatchObject({ name: "ZeroDivisionError", value: "division by zero" });
    expect(error.traceback).toMatch(/^[^\p{Cc}]*\n.*----> 1 1\/0/su);
    expect((await run("input()")).error.name).toBe("StdinNotImplementedError");
    const big = await run("from IPython.display import HTML; HTML('é' * 600_000)");
    expect(big.results[0].data["text/html"]).toHaveLength(600_000);
  });

  test("JavaScript gives the last value, imports, and declares again", async ({ expect }) => {
    const { run } = await inContext("javascript");
    const imports = "import path, { join as j } from 'path'\nimport * as os from 'os'; let a = `\nimport b from 'c'`";
    expect((await run(`${imports}; [j('a', 'b'), path.sep, os.EOL, a]`)).results[0].data["application/json"]).toEqual([
      "a/b",
      "/",
      "\n",
      "\nimport b from 'c'",
    ]);
    expect(textOf(await run("let a = 2n; a * 2n"))).toBe("4n");
    expect(textOf(await run("require('path').sep"))).toBe("'/'");
    expect((await run("display({ 'text/html': '<b>' })")).results).toEqual([
      { main: false, data: { "text/html": "<b>" } },
    ]);
    expect((await run("throw new RangeError('far')")).error).toMatchObject({ name: "RangeError", value: "far" });
  });

  test("output is bounded, and says so", async ({ expect }) => {
    const { run } = await inContext("bash");
    const flood = await run("head -c 6000000 /dev/zero | tr '\\0' a");
    expect(flood).toMatchObject({ status: "ok", truncated: true });
    expect(flood.stdout.length).toBeGreaterThan(LIMITS.runLogBytes / 2);
    expect(flood.stdout.length).toBeLessThan(LIMITS.runLogBytes);
    expect(await run("echo next")).toMatchObject({ stdout: "next\n", truncated: false });
  });

  test("a kernel that ignores an interrupt is killed, and a restart ends a run", async ({ expect }) => {
    const { contextId, run } = await inContext("bash");
    await run("trap '' INT");
    const deaf = await run("sleep 99", { timeoutMs: 300 });
    expect(deaf).toMatchObject({ status: "timed_out", error: { value: expect.stringContaining("state is lost") } });
    const hung = await sandbox.runs.start("echo in; sleep 99", { contextId });
    await untilOutput(hung);
    await sandbox.contexts.restart(contextId);
    expect(await hung.wait()).toMatchObject({ status: "kernel_died", executionCount: 1 });
  });

  test("a kernel is under the memory limit, outlives a pause and ends with a stop", async ({ expect }) => {
    await using small = await sandplane.sandboxes.create({ limits: { memoryMb: 128 } });
    const run = (code) => small.runCode(code, { language: "javascript" });
    const starved = await run("for (const all = []; ; ) all.push(Buffer.alloc(1e7, 1))");
    expect(starved).toMatchObject({ status: "out_of_memory", error: { name: "OutOfMemory" } });
    await run("var kept = 1");
    await small.pause();
    await small.resume();
    expect(textOf(await run("kept"))).toBe("1");
    await small.stop();
    expect(await run("kept")).toMatchObject({ error: { name: "ReferenceError" }, executionCount: 1 });
  });

  test("without a kernel, the error says what to install", async ({ expect }) => {
    await using bare = await sandplane.sandboxes.create({ env: { PATH: "/workspace/bin" } });
    const lacks = (language, advice) =>
      expect(bare.runCode("1", { language })).rejects.toMatchObject({
        code: "not_supported",
        message: expect.stringContaining(advice),
      });
    await lacks("python", "python3-ipykernel");
    await lacks("javascript", "nodejs");
    await bare.exec("/usr/bin/python3 -m venv --without-pip /workspace");
    await lacks("python", "pip install ipykernel");
  });

  test("bad requests are refused with their cause", async ({ expect }) => {
    const post = (path, body) => stack.api.send("POST", `/v1/sandboxes/${sandbox.id}/${path}`, body);
    expect(await post("runs", { code: "1", language: "r" })).toMatchObject(refusal(400, "invalid"));
    expect(await post("runs", { code: "1", language: "bash", contextId: "a" })).toMatchObject(refusal(400, "invalid"));
    expect(await post("contexts", { cwd: "/nowhere" })).toMatchObject(refusal(400, "invalid", { field: "cwd" }));
    const { id } = await sandbox.exec("echo plain");
    await expect(sandbox.runs.handle(id).wait()).rejects.toMatchObject({ code: "invalid" });
  });

  test("tools, approvals and the audit log hold", async ({ expect }) => {
    await stack.admin.ok("PUT", "/v1/profiles/tools", { tools: { hello: { argv: ["echo"] } } });
    await using limited = await sandplane.sandboxes.create({ profile: "tools" });
    await expect(limited.runCode("1")).rejects.toMatchObject({ code: "profile_locked" });

    const agent = await mint(stack.admin, { maxTier: "read_only" });
    const ask = (code) => agent.send("POST", `/v1/sandboxes/${sandbox.id}/runs`, { code, language: "bash" });
    const { approvalId } = (await ask("echo asked")).body.error;
    const approval = await stack.admin.ok("POST", `/v1/approvals/${approvalId}`, { decision: "approve" });
    expect(approval.request.input.text).toContain("echo asked");
    expect(await ask("echo other")).toMatchObject(refusal(403, "approval_required"));
    expect((await ask("echo asked")).body.stdout).toBe("asked\n");
    await expect
      .poll(async () => (await stack.admin.ok("GET", `/v1/audit?actor=${agent.id}&action=run.create`)).items)
      .toContainEqual(expect.objectContaining({ approvalId, details: { context: "bash", command: "echo asked" } }));
  });

  test("a run happens once, and its stream survives a cut link, a reset hub and a new daemon", async ({ expect }) => {
    const { api, proxy, runner } = await tenantBehindProxy(stack, { ordinary: true });
    const own = await new Sandplane({ url: stack.url, token: api.token }).sandboxes.create();
    const code = "runs=$((runs + 1)); for n in 1 2 3; do echo $n; until [ -e $n ]; do sleep 0.05; done; done";
    const options = { id: "once", language: "bash" } as const;
    const faults = [
      () => proxy.cut(),
      () => probeOf(stack).resetHub(runner.id),
      () => runner.kill().then(() => runner.start()),
    ];
    let seen = "";
    for await (const event of await own.runs.start(code, options)) {
      if (event.type !== "stdout") continue;
      seen += event.text;
      await faults.shift()?.();
      await own.runs.start(code, options);
      await own.exec(`touch ${event.text}`);
    }
    expect(seen).toBe("1\n2\n3\n");
    expect((await own.runCode("echo $runs", { language: "bash" })).stdout).toBe("1\n");
    expect(await own.runCode("sleep 99", { language: "bash", timeoutMs: 100 })).toMatchObject({
      error: { value: "the run timed out" },
    });
    proxy.close();
  });
});
