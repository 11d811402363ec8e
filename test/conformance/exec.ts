import { bytesOf, exited, numbers, resultOf, sha256, untilPrinted } from "../runner/observe.ts";
import { atOnce } from "../support/fixture.ts";
import { sleeper } from "./fixtures.ts";

export function exec(it, { isolation }) {
  it("names its isolation in the sandbox and in each result", async ({ shared, expect }) => {
    expect(await shared.get()).toMatchObject({ isolation, description: expect.stringContaining(isolation) });
    expect(await shared.exec("echo out; echo err >&2; exit 3")).toMatchObject({
      isolation,
      end: exited(3),
      stdout: "out\n",
      stderr: "err\n",
    });
  });

  it("starts an exec in the workspace or its cwd, with the sandbox's variables and its own", async ({
    create,
    expect,
  }) => {
    const box = await create({ env: { A: "sandbox", B: "sandbox" } });
    await box.put("in/file", "found");
    for (const cwd of ["in", "/workspace/in"]) {
      expect((await box.exec('echo "$A $B $(<file)"', { cwd, env: { B: "exec" } })).stdout).toBe(
        "sandbox exec found\n",
      );
    }
    expect(await box.sh("ls; umask")).toBe("in\n0022\n");
  });

  it("answers at once when a child stays in the background, and lets that live", async ({ shared, expect }) => {
    const child = sleeper();
    expect(await shared.exec(`${child.command} & echo hi`)).toMatchObject({ end: exited(0), stdout: "hi\n" });
    await expect.poll(() => child.countIn(shared)).toBe(1);
  });

  it.for(["timed_out", "killed"])(
    "leaves no descendant of an exec that is %s",
    async (reason, { api, box, expect }) => {
      const [{ command: sleep, countIn }, bystander] = [sleeper(), sleeper()];
      await box.sh(`${bystander.command} &`);
      const tree = `echo so far; setsid ${sleep} & (setsid env -i ${sleep} &); (trap '' TERM HUP; ${sleep}; :) & wait`;
      const started = await box.start(tree, reason === "timed_out" ? { timeoutMs: 2000 } : {});
      if (reason === "killed") {
        await expect.poll(() => countIn(box)).toBe(3);
        await api.ok("POST", `${started}/kill`, {});
      }
      expect(await resultOf(api, started)).toMatchObject({ end: { reason }, stdout: "so far\n" });
      expect([await countIn(box), await bystander.countIn(box)]).toEqual([0, 1]);
    },
  );

  it("answers while another exec waits for input, and then feeds that one", async ({ api, shared, expect }) => {
    const waiting = await shared.start("cat", { stdin: "one ", openStdin: true });
    await untilPrinted(api, waiting, "one");
    expect(await shared.sh("echo ok")).toBe("ok\n");
    await api.ok("POST", `${waiting}/stdin?close=true`, Buffer.from("two"));
    expect(await resultOf(api, waiting)).toMatchObject({ end: exited(0), stdout: "one two" });
  });

  it.for([
    ["exit 124", { command: "exit 124" }, exited(124)],
    ["exit 137", { command: "exit 137" }, exited(137)],
    ["a signal", { command: "kill -KILL $$" }, { reason: "signaled", signal: "SIGKILL" }],
    ["a timeout", { command: "sleep 300", timeoutMs: 50 }, { reason: "timed_out" }],
    ["a missing program", { argv: ["no-such-program"] }, { reason: "spawn_failed" }],
  ])("gives %s an end of its own", async ([, body, end], { shared, expect }) => {
    expect((await shared.exec(undefined, body)).end).toMatchObject(end);
  });

  it("has all the output of instant commands before each end", async ({ shared, expect }) => {
    const results = await atOnce(30, (n) => shared.exec(`echo ${n}; echo ${n} >&2`));
    expect(results).toMatchObject(results.map((_, n) => ({ end: exited(0), stdout: `${n}\n`, stderr: `${n}\n` })));
  });

  it("passes every byte through unchanged", async ({ shared, expect }) => {
    const stdin = Buffer.from([...Array(256).keys(), 13, 10, 10, 0xf0, 0x9f]).toString("base64");
    const result = await shared.exec("tee bytes; cat bytes >&2", { stdin, encoding: "base64" });
    expect(result).toMatchObject({ stdout: stdin, stderr: stdin });
  });

  it("lets a command open its streams by name", async ({ shared, expect }) => {
    const result = await shared.exec("tee /dev/stderr </dev/stdin >/dev/stdout", { stdin: "text" });
    expect(result).toMatchObject({ stdout: "text", stderr: "text" });
  });

  it("streams more output than any buffer holds", async ({ api, shared, expect }) => {
    const bytes = await bytesOf(api, `${await shared.start("seq 1000000")}/stdout?follow=true`);
    expect(sha256(bytes)).toBe(sha256(numbers(1_000_000)));
  });
}
