import { createHash, randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, test } from "vitest";
import { PROBED_WORKER } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import { type E2bStack, e2bKey, SDKS, startE2b } from "./support.ts";

const { sdk: current } = SDKS[0];
const background = { background: true } as const;
const patient = { timeout: 15_000 };
const bytes = (text) => new TextEncoder().encode(text);
const failure = (promise) => promise.then(() => "no failure").catch((error) => error);
const awaiting = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;

let stack: E2bStack;
let box: InstanceType<typeof current.Sandbox>;
beforeAll(async () => {
  stack = await startE2b({ main: PROBED_WORKER });
  box = await current.Sandbox.create({ envs: { SHARED: "sandbox", BOTH: "sandbox" } });
});
afterAll(() => stack?.stop());

function screen() {
  const parts = [];
  return { text: () => `${Buffer.concat(parts)}`, onData: (data) => void parts.push(data) };
}

describe.concurrent.each(SDKS)("the $version SDK", ({ sdk, version }) => {
  let commands: typeof box.commands, pty: typeof box.pty;
  beforeAll(async () => {
    ({ commands, pty } = await sdk.Sandbox.connect(box.sandboxId));
  });
  const out = async (command, options = {}) => (await commands.run(command, options)).stdout;

  test("runs a command as user, at home, with its pid as seen inside", async ({ expect }) => {
    const handle = await commands.run("echo $$ $(whoami) $PWD $SHARED $BOTH é; echo no >&2; cat", {
      ...background,
      envs: { BOTH: "command" },
    });
    const stdout = `${handle.pid} user /home/user sandbox command é\n`;
    expect(await handle.wait()).toEqual({ exitCode: 0, error: undefined, stdout, stderr: "no\n" });
  });

  test("takes a folder and a user, and names one that is not there", async ({ expect }) => {
    expect(await out("whoami; pwd", { user: "root" })).toBe("root\n/root\n");
    for (const [cwd, real] of Object.entries({ "/tmp": "/tmp", "~": "/home/user", "..": "/home", "~/..": "/home" }))
      expect(await out("pwd", { cwd })).toBe(`${real}\n`);
    const missing = await failure(out("pwd", { cwd: "/none" }));
    expect(missing).toBeInstanceOf(sdk.InvalidArgumentError);
    expect(missing.message).toContain("cwd '/none' does not exist");
    expect(await failure(out("pwd", { user: "nobody" }))).toBeInstanceOf(sdk.AuthenticationError);
  });

  test("tells each kind of end", async ({ expect }) => {
    expect(await failure(out("echo so; exit 3"))).toMatchObject({
      exitCode: 3,
      error: "exit status 3",
      stdout: "so\n",
    });
    expect(await failure(out("kill -TERM $$"))).toMatchObject({ exitCode: -1, error: "signal: terminated" });
    const late = await commands.run("sleep 100", { ...background, timeoutMs: 1500 });
    expect(await failure(late.wait())).toBeInstanceOf(sdk.TimeoutError);
    await expect.poll(() => out(`kill -0 ${late.pid} || echo gone`), patient).toBe("gone\n");
  });

  test("lists a command, and kills its whole tree", async ({ expect }) => {
    const command = "setsid sleep 100 & echo $!; wait";
    const handle = await commands.run(command, { ...background, cwd: "/tmp", envs: { A: "1" } });
    const listed = async () => (await commands.list()).find(({ pid }) => pid === handle.pid);
    const config = { cmd: "/bin/bash", args: ["-l", "-c", command], envs: { A: "1" }, cwd: "/tmp" };
    expect(await listed()).toEqual({ pid: handle.pid, ...config });
    await expect.poll(() => handle.stdout, patient).toMatch(/\n/);
    expect(await handle.kill()).toBe(true);
    expect(await failure(handle.wait())).toMatchObject({ exitCode: -1, error: "signal: killed" });
    await expect.poll(() => out(`kill -0 ${Number(handle.stdout)} || echo gone`), patient).toBe("gone\n");
    expect(await listed()).toBeUndefined();
    expect(await handle.kill()).toBe(false);
  });

  test("knows no other pid", async ({ expect }) => {
    expect(await commands.kill(1)).toBe(false);
    expect(await failure(commands.connect(999_999))).toBeInstanceOf(sdk.NotFoundError);
    expect(await failure(commands.sendStdin(999_999, "x"))).toBeInstanceOf(sdk.NotFoundError);
  });

  test("writes to stdin and closes it, if it was asked for", async ({ expect }) => {
    const [data, handle] = [randomBytes(300_000), await commands.run("sha256sum", { ...background, stdin: true })];
    for (const part of [data.subarray(0, 1), "", data.subarray(1)]) await commands.sendStdin(handle.pid, part);
    await commands.closeStdin(handle.pid);
    expect((await handle.wait()).stdout).toContain(createHash("sha256").update(data).digest("hex"));
    const deaf = await commands.run("sleep 100", background);
    expect((await failure(commands.sendStdin(deaf.pid, "x"))).message).toContain("stdin not enabled or closed");
    await commands.closeStdin(deaf.pid);
    expect((await failure(pty.sendInput(deaf.pid, bytes("x")))).message).toContain("no terminal");
    await deaf.kill();
  });

  test.for(["runs", "has ended"])("reconnects with no gap and no repeat while it %s", async (state, { expect }) => {
    const file = `/tmp/${version}-${state.length}`;
    const command = `echo one; ${awaiting(`${file}.1`)}; echo two; echo 2 >&2; touch ${file}.2; read -r; exit 4`;
    const first = await commands.run(command, { ...background, stdin: true });
    await expect.poll(() => first.stdout, patient).toBe("one\n");
    await first.disconnect();
    await out(`touch ${file}.1; ${awaiting(`${file}.2`)}`);
    if (state === "has ended") {
      await commands.closeStdin(first.pid);
      await out(`while kill -0 ${first.pid}; do sleep 0.02; done`);
    }
    const second = await commands.connect(first.pid);
    if (state === "runs") await commands.closeStdin(first.pid);
    expect(await failure(second.wait())).toMatchObject({ exitCode: 4, stdout: "two\n", stderr: "2\n" });
  });

  test("keeps the last words of a command that nobody follows, until they have been read", async ({ expect }) => {
    const file = `/tmp/${version}-last`;
    const first = await commands.run(`${awaiting(file)}; echo last`, background);
    await first.disconnect();
    await out(`touch ${file}; while kill -0 ${first.pid}; do sleep 0.02; done`);
    expect(await (await commands.connect(first.pid)).wait()).toMatchObject({ exitCode: 0, stdout: "last\n" });
    const followed = await commands.run("sleep 0.5", background);
    await followed.wait();
    await expect.poll(() => failure(commands.connect(followed.pid)), patient).toBeInstanceOf(sdk.NotFoundError);
  });

  test("leaves a command running when a later connection times out", async ({ expect }) => {
    const handle = await commands.run("sleep 100", { ...background, timeoutMs: 0 });
    const watch = commands.connect(handle.pid, { timeoutMs: 300 }).then((watcher) => watcher.wait());
    expect(await failure(watch)).toBeInstanceOf(sdk.TimeoutError);
    expect(await handle.kill()).toBe(true);
  });

  test("drives a terminal", async ({ expect }) => {
    const [first, second] = [screen(), screen()];
    const shell = await pty.create({ cols: 91, rows: 17, envs: { A: "b" }, cwd: "/tmp", onData: first.onData });
    await pty.sendInput(shell.pid, bytes("echo $(stty size) $A $PWD $TERM $$\n"));
    await expect.poll(() => first.text(), patient).toContain(`17 91 b /tmp xterm-256color ${shell.pid}`);
    // What was sent in the last few milliseconds does not count as read yet.
    await commands.run("sleep 0.1");
    await shell.disconnect();
    await pty.resize(shell.pid, { cols: 100, rows: 40 });
    expect((await failure(commands.closeStdin(shell.pid))).message).toContain("Ctrl+D");
    const again = await pty.connect(shell.pid, { onData: second.onData });
    await pty.sendInput(shell.pid, bytes("stty size; exit\n"));
    expect((await again.wait()).exitCode).toBe(0);
    expect(second.text()).toContain("40 100");
    expect(second.text()).not.toContain("17 91");

    const doomed = await pty.create({ cols: 80, rows: 24, onData() {} });
    expect(await pty.kill(doomed.pid)).toBe(true);
    expect(await failure(doomed.wait())).toMatchObject({ exitCode: -1 });
  });
});

describe.concurrent("streams", () => {
  test("input is streamed in order, and its end leaves stdin open", async ({ expect }) => {
    const handle = await box.commands.run("cat", { ...background, stdin: true });
    const input = box.commands.streamInput(handle.pid);
    await input.send("first\n");
    await expect.poll(() => handle.stdout, patient).toBe("first\n");
    const lines = [...Array.from({ length: 2000 }, (_, index) => `${index}\n`), "x".repeat(3_000_000)];
    for (const line of lines) await input.send(line);
    await input.close();
    await handle.sendStdin("last");
    await handle.closeStdin();
    expect((await handle.wait()).stdout === `first\n${lines.join("")}last`).toBe(true);
  });

  test("input is streamed to a terminal, and not to an unknown pid", async ({ expect }) => {
    const shell = await box.pty.create({ cols: 80, rows: 24, onData() {} });
    const keys = box.pty.streamInput(shell.pid);
    for (const key of "exit 5\n") await keys.send(bytes(key));
    await keys.close();
    expect(await failure(shell.wait())).toMatchObject({ exitCode: 5 });
    const lost = box.commands.streamInput(999_999);
    await lost.send("x");
    expect(await failure(lost.close())).toBeInstanceOf(current.NotFoundError);
  });

  test("a slow reader gets more than the runner keeps", { timeout: 60_000 }, async ({ expect }) => {
    let total = 0;
    const onStdout = async (text) => {
      if (total === 0) await new Promise((resolve) => setTimeout(resolve, 1500));
      total += text.length;
    };
    await box.commands.run("yes | head -c 80000000", { onStdout, retainOutput: false });
    expect(total).toBe(80_000_000);
  });

  test("a cut link, a reset hub and a new daemon are invisible", { timeout: 60_000 }, async ({ expect }) => {
    const quota = { sandboxes: 1, cpus: 2, memoryMb: 2048 };
    const { api, proxy, runner } = await tenantBehindProxy(stack, {}, quota);
    const { commands, sandboxId } = await current.Sandbox.create({ apiKey: e2bKey(api.token) });
    expect((await api.ok("GET", `/v1/sandboxes/${sandboxId}`)).runnerId).toBe(runner.id);
    const count = "n=0; until [ -e stop ]; do echo $((n += 1)); sleep 0.01; done";
    const counter = await commands.run(count, background);
    const echo = await commands.run("cat", { ...background, stdin: true });
    const input = commands.streamInput(echo.pid);
    const restart = () => runner.kill("SIGKILL").then(() => runner.start());
    let sent = "";
    for (const fault of [() => proxy.cut(), () => probeOf(stack).resetHub(runner.id), restart]) {
      await Promise.all([input.send("before "), fault()]);
      await input.send("after ");
      sent += "before after ";
      await expect.poll(() => echo.stdout, patient).toBe(sent);
    }
    await input.close();
    expect((await commands.list()).map(({ pid }) => pid)).toEqual([counter.pid, echo.pid]);
    await commands.run("touch stop");
    const lines = (await counter.wait()).stdout.trim().split("\n");
    expect(lines).toEqual(lines.map((_, index) => `${index + 1}`));

    await api.ok("DELETE", `/v1/sandboxes/${sandboxId}`);
    expect(await failure(echo.wait())).toBeInstanceOf(current.TimeoutError);
    proxy.close();
  });
});

describe.concurrent("the wire", () => {
  function frame(message, flags = 0) {
    const [head, json] = [Buffer.from([flags, 0, 0, 0, 0]), Buffer.from(JSON.stringify(message))];
    head.writeUInt32BE(json.length, 1);
    return Buffer.concat([head, json]);
  }
  const post = (method, body, headers = {}) =>
    fetch(`${stack.url}/process.Process/${method}`, {
      method: "POST",
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
      headers: {
        "content-type": Buffer.isBuffer(body) ? "application/connect+json" : "application/json",
        "x-access-token": box.envdAccessToken,
        ...headers,
      },
    });
  async function messages(response) {
    const all = [];
    for (let rest = Buffer.from(await response.arrayBuffer()); rest.length > 0; ) {
      const end = 5 + rest.readUInt32BE(1);
      all.push(JSON.parse(`${rest.subarray(5, end)}`));
      rest = rest.subarray(end);
    }
    return all;
  }

  test("a tag names a process, and SIGTERM reaches it", async ({ expect }) => {
    const stream = await post("Start", frame({ process: { cmd: "sleep", args: ["100"] }, tag: "nap" }));
    const { processes } = await (await post("List", {})).json();
    expect(processes.find(({ tag }) => tag === "nap").config).toEqual({ cmd: "sleep", args: ["100"], envs: {} });
    expect((await post("SendSignal", { process: { tag: "nap" } })).status).toBe(501);
    expect(await (await post("SendSignal", { process: { tag: "nap" }, signal: "SIGNAL_SIGTERM" })).json()).toEqual({});
    const end = { exitCode: -1, exited: false, status: "signal: terminated", error: "signal: terminated" };
    expect(await messages(stream)).toContainEqual({ event: { end } });
  });

  test("a silent command is kept alive", async ({ expect }) => {
    const process = { cmd: "sleep", args: ["100"] };
    const headers = { "keepalive-ping-interval": "1", "connect-timeout-ms": "2500" };
    const all = await messages(await post("Start", frame({ process }), headers));
    expect(all[1]).toEqual({ event: { keepalive: {} } });
    expect(all.at(-1).error.code).toBe("deadline_exceeded");
  });

  test.for([
    ["no such program", frame({ process: { cmd: "absent" } })],
    ["process.cmd", frame({ process: {} })],
    ["ends within a message", frame({}).subarray(0, 6)],
    ["compression", frame({}, 1)],
    ["no message", Buffer.alloc(0)],
    ["limited to", Buffer.from([0, 255, 255, 255, 255])],
  ])("a stream's error is its last message: %s", async ([cause, body], { expect }) => {
    const response = await post("Start", body);
    expect(response.status).toBe(200);
    const error = { code: "invalid_argument", message: expect.stringContaining(cause) };
    expect(await messages(response)).toEqual([{ error }]);
  });

  test("a request needs its sandbox's pass, and JSON", async ({ expect }) => {
    expect((await post("List", {}, { "x-access-token": "spe_0" })).status).toBe(401);
    expect((await post("List", {}, { "content-type": "application/proto" })).status).toBe(501);
  });
});

describe.concurrent("a sandbox that is away", () => {
  test("is not running when paused or killed, and keeps its processes through a pause", async ({ expect }) => {
    const sandbox = await current.Sandbox.create();
    const { commands } = sandbox;
    const handle = await commands.run("cat", { ...background, stdin: true });
    const calls = [() => commands.run("true"), () => commands.list(), () => handle.kill(), () => commands.connect(1)];
    calls.push(() => sandbox.files.read("any") as never);
    await sandbox.pause();
    for (const call of calls) expect(await failure(call())).toBeInstanceOf(current.SandboxNotRunningError);
    await sandbox.connect();
    await handle.sendStdin("back");
    await handle.closeStdin();
    expect((await handle.wait()).stdout).toBe("back");
    await sandbox.kill();
    for (const call of calls) expect(await failure(call())).toBeInstanceOf(current.SandboxNotRunningError);
  });

  test("resumes for a command, if it has auto-resume", async ({ expect }) => {
    const sandbox = await current.Sandbox.create({ lifecycle: { onTimeout: "pause", autoResume: true } });
    await sandbox.pause();
    expect((await sandbox.commands.run("echo up")).stdout).toBe("up\n");
  });
});

describe.concurrent("policy", () => {
  const through = async (settings) => current.Sandbox.connect((await stack.admin.create(settings)).id);

  test("root needs a profile that allows it, and the longest wait does not bind a stream", async ({ expect }) => {
    const { commands } = await through({ profile: "offline_readonly" });
    expect((await failure(commands.run("id", { user: "root" }))).message).toContain("root needs a profile");
    expect((await commands.run("echo ok", { timeoutMs: 3_600_000 })).stdout).toBe("ok\n");
  });

  test("a sandbox of tools runs no command", async ({ expect }) => {
    await stack.admin.ok("PUT", "/v1/profiles/tools", { tools: { date: { argv: ["date"] } } });
    const { commands } = await through({ profile: "tools" });
    expect((await failure(commands.run("id"))).message).toContain("runs only the tools date");
  });

  test("at the read_only tier, a command and its input each need approval", async ({ expect }) => {
    const { commands } = await through({ tier: "read_only" });
    async function approved(attempt) {
      const [, id] = /needs approval (\w+)/.exec((await failure(attempt())).message);
      await stack.admin.ok("POST", `/v1/approvals/${id}`, { decision: "approve" });
      return attempt();
    }
    const handle = await approved(() => commands.run("head -c 2", { ...background, stdin: true }));
    await approved(() => handle.sendStdin("a"));
    await approved(async () => {
      const input = commands.streamInput(handle.pid);
      await input.send("b");
      await input.close();
    });
    expect((await handle.wait()).stdout).toBe("ab");
  });
});
