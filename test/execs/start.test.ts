import { inOneMode } from "../runner/modes.ts";
import { exited, outputOf, resultOf, untilFile } from "../runner/observe.ts";

inOneMode(({ concurrent: it }) => {
  const run = (box, argv, options = {}) => box.exec(undefined, { argv, ...options });

  it("runs a command with bash, as user, in the workspace", async ({ box, expect }) => {
    const result = await box.exec('[[ -n $BASH ]] && echo "$(id -un) $PWD $HOME"; echo warning >&2');
    expect(result).toMatchObject({
      end: exited(0),
      stdout: "user /workspace /home/user\n",
      stderr: "warning\n",
      truncated: false,
    });
  });

  it("passes argv on without a shell's expansion", async ({ box, expect }) => {
    const { stdout } = await run(box, ["printf", "[%s]", "$HOME", "*", "", "a b", "-x", "é\n"]);
    expect(stdout).toBe("[$HOME][*][][a b][-x][é\n]");
  });

  it("lets an exec's variables override the sandbox's, and keeps nothing for the next", async ({ api, expect }) => {
    const box = await api.create({ env: { A: "sandbox", B: "sandbox" } });
    const show = 'echo "$A|$B|$(printenv EMPTY && echo set)|$PWD"';
    expect(await outputOf(box, `${show}; export A=1; cd /`, { env: { B: "x=\n'y", EMPTY: "" } })).toBe(
      "sandbox|x=\n'y|\nset|/workspace\n",
    );
    expect(await outputOf(box, show)).toBe("sandbox|sandbox||/workspace\n");
  });

  it("takes a cwd that is absolute or under the workspace", async ({ box, expect }) => {
    await outputOf(box, "mkdir -p 'a b/c'; ln -s 'a b' link");
    expect(await outputOf(box, "pwd -P", { cwd: "link/c" })).toBe("/workspace/a b/c\n");
    expect(await outputOf(box, "pwd", { cwd: "a b/c" })).toBe("/workspace/a b/c\n");
    expect(await outputOf(box, "pwd", { cwd: "/tmp" })).toBe("/tmp\n");
  });

  it.for([
    ["missing", "No such file"],
    ["file", "Not a directory"],
  ])("names a cwd that is no folder: %s", async ([cwd, cause], { box, expect }) => {
    await outputOf(box, "touch file");
    const { end } = await box.exec("true", { cwd });
    expect(end).toEqual({ reason: "spawn_failed", message: expect.stringMatching(`cwd /workspace/${cwd}.* ${cause}`) });
  });

  it("finds programs as execvp does: by the exec's PATH and cwd", async ({ box, expect }) => {
    await outputOf(box, "mkdir bin; printf '#!/bin/sh\\necho found' >bin/tool; chmod +x bin/tool");
    for (const [argv, options] of [
      [["tool"], { env: { PATH: "/workspace/bin" } }],
      [["tool"], { env: { PATH: "/nowhere:bin" } }],
      [["tool"], { env: { PATH: "." }, cwd: "bin" }],
      [["./tool"], { cwd: "bin" }],
      [["bin/tool"], {}],
    ]) {
      expect(await run(box, argv, options)).toMatchObject({ end: exited(0), stdout: "found\n" });
    }
    expect((await run(box, ["tool"], { cwd: "bin" })).end.reason).toBe("spawn_failed");
  });

  it("runs a script that has no shebang", async ({ box, expect }) => {
    await outputOf(box, "echo 'echo plain \"$1\"' >script; chmod +x script");
    expect(await outputOf(box, "./script a")).toBe("plain a\n");
    expect(await run(box, ["./script", "b"])).toMatchObject({ end: exited(0), stdout: "plain b\n" });
    expect((await run(box, ["script", "c"], { env: { PATH: "/workspace" } })).stdout).toBe("plain c\n");
  });

  it("does not hand a foreign binary to the shell", async ({ box, expect }) => {
    await outputOf(box, "head -c 64 /bin/true >foreign; chmod +x foreign");
    const { end } = await run(box, ["./foreign"]);
    expect(end).toEqual({ reason: "spawn_failed", message: "./foreign: not an executable format" });
  });

  it.for([
    ["no-such-program", "no such program"],
    ["./plain", "permission denied"],
    ["/tmp", "permission denied"],
  ])("says why %s could not start", async ([program, cause], { box, expect }) => {
    await outputOf(box, "touch plain");
    expect((await run(box, [program])).end).toEqual({ reason: "spawn_failed", message: `${program}: ${cause}` });
  });

  it("tells exit codes 124 and 137 from a timeout and from a missing program", async ({ box, expect }) => {
    expect((await box.exec("exit 124")).end).toEqual(exited(124));
    expect((await box.exec("exit 137")).end).toEqual(exited(137));
    expect((await box.exec("sleep 300", { timeoutMs: 50 })).end).toEqual({ reason: "timed_out" });
    expect((await run(box, ["no-such-program"])).end.reason).toBe("spawn_failed");
  });

  it.for([
    ["KILL", "SIGKILL"],
    ["SEGV", "SIGSEGV"],
    ["PIPE", "SIGPIPE"],
    ["35", "SIG35"],
  ])("reports a process that ends itself with signal %s", async ([sent, signal], { box, expect }) => {
    expect((await box.exec(`kill -${sent} $$`)).end).toEqual({ reason: "signaled", signal });
  });

  it("starts with no signal blocked or ignored", async ({ box, expect }) => {
    const { stdout } = await run(box, ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]);
    expect(stdout).toMatch(/^SigBlk:\s0+\nSigIgn:\s0+\n$/);
  });

  it("answers while another exec hangs", async ({ api, box, expect }) => {
    const hanging = await box.start("sleep 300");
    expect(await outputOf(box, "echo ok")).toBe("ok\n");
    expect((await api.ok("GET", hanging)).end).toBeNull();
  });

  it("runs a repeated id once, whether it comes at the same time or later", async ({ box, expect }) => {
    const once = () => box.exec("echo ran >>runs; echo $RANDOM$RANDOM", { id: "once" });
    const results = [...(await Promise.all(Array.from({ length: 10 }, once))), await once()];
    expect(new Set(results.map(({ stdout }) => stdout)).size).toBe(1);
    expect(await outputOf(box, "cat runs")).toBe("ran\n");
  });

  it("refuses a repeated id with another body, while it runs and afterwards", async ({ api, box, expect }) => {
    const first = { id: "taken", command: untilFile("go"), wait: false };
    const statuses = () =>
      Promise.all(
        [{}, { command: "true" }, { stdin: "x" }, { env: { A: "1" } }, { cwd: "/tmp" }].map(
          async (change) => (await api.send("POST", `${box.path}/execs`, { ...first, ...change })).status,
        ),
      );
    const exec = await box.start(first.command, first);
    expect(await statuses()).toEqual([202, 409, 409, 409, 409]);
    await outputOf(box, "touch go");
    await resultOf(api, exec);
    expect(await statuses()).toEqual([202, 409, 409, 409, 409]);
  });
});
