import { randomBytes } from "node:crypto";
import { readdirSync, readlinkSync } from "node:fs";
import { inOneMode } from "../runner/modes.ts";
import * as observe from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { IS_ROOT } from "../support/runner.ts";
import { MiB, openSocket } from "./support.ts";

const { exited, outputOf, resultOf, sha256, until, untilPrinted } = observe;
const PTY = { pty: true };

inOneMode(({ concurrent: it }) => {
  it("gives an exec a controlling terminal that its user owns, with all output on stdout", async ({ box, expect }) => {
    const command = `stty size; echo $TERM; stat -c %U "$(tty)"; echo err >&2; echo tty >/dev/tty; echo in >&0
      echo reopened >/dev/stdout; for fd in 0 1 2; do grep -c 'flags:.*2$' /proc/self/fdinfo/$fd; done`;
    const lines = ["24 80", "xterm-256color", "user", "err", "tty", "in", "reopened", "1", "1", "1", ""];
    expect(await box.exec(command, PTY)).toMatchObject({ stdout: lines.join("\r\n"), stderr: "", end: exited(0) });
  });

  it("takes a size and a TERM, and tells the program of a resize", async ({ api, box, expect }) => {
    const command = "trap 'stty size; exit' WINCH; echo $TERM $(stty size); while :; do sleep 0.05; done";
    const exec = await box.start(command, { pty: { cols: 100, rows: 30 }, env: { TERM: "vt100" } });
    await untilPrinted(api, exec, "vt100 30 100");
    expect((await api.send("POST", `${exec}/resize`, { cols: 132, rows: 43 })).status).toBe(204);
    expect((await resultOf(api, exec)).stdout).toContain("43 132");
    expect(await api.send("POST", `${exec}/resize`, { cols: 1, rows: 1 })).toMatchObject(refusal(409, "conflict"));
  });

  it("refuses a bad size, and a resize without a terminal", async ({ api, box, expect }) => {
    const bad = await api.send("POST", `${box.path}/execs`, { command: "true", pty: { cols: 0, rows: 1 } });
    expect(bad).toMatchObject(refusal(400, "invalid", { message: expect.stringMatching(/^pty/) }));
    const resized = await api.send("POST", `${await box.start("sleep 300")}/resize`, { cols: 1, rows: 1 });
    expect(resized).toMatchObject(refusal(409, "conflict", { message: expect.stringContaining("no terminal") }));
  });

  it("has job control: Ctrl-Z, fg and Ctrl-C", async ({ api, box, expect }) => {
    const client = await openSocket(api, await box.start("exec bash --norc", PTY));
    client.type("sh -c 'echo $((6*7)); exec cat'\n");
    await client.printed("42");
    client.type("\x1a");
    await client.printed("Stopped");
    client.type("fg; exit\n");
    await until(async () => (await outputOf(box, "grep -h '(cat) ' /proc/*/stat; :")).includes("(cat) S"));
    client.type("\x03");
    await client.printed("^C");
    client.type("exit\n");
    expect((await client.heard("end")).exec.end).toEqual(exited(130));
  });

  it("closes stdin with one EOF, even mid-line or repeated, and stays writable", async ({ api, box, expect }) => {
    const exec = await box.start("stty -echo; echo ready; wc -c; read line; echo got $line", PTY);
    await untilPrinted(api, exec, "ready");
    for (let times = 0; times < 2; times++)
      await api.ok("POST", `${exec}/stdin?offset=0&close=true`, Buffer.from("abc"));
    await api.ok("POST", `${exec}/stdin`, Buffer.from("more\n"));
    expect((await resultOf(api, exec)).stdout).toBe("ready\r\n3\r\ngot more\r\n");
    expect(await outputOf(box, "wc -l", { ...PTY, stdin: "a\nb\n", openStdin: false })).toMatch(/2\r\n$/);
  });

  it("passes a large paste exactly to a program that reads late", async ({ api, box, expect }) => {
    const bytes = randomBytes(MiB);
    const exec = await box.start(`stty raw -echo; echo ready; sleep 0.3; head -c ${MiB} | sha256sum`, PTY);
    await untilPrinted(api, exec, "ready");
    await api.ok("POST", `${exec}/stdin`, bytes);
    expect((await resultOf(api, exec)).stdout).toContain(sha256(bytes));
  });

  it("keeps all output up to the exit", async ({ api, box, expect }) => {
    const exec = await box.start("stty -opost; seq 300000", PTY);
    const bytes = await observe.bytesOf(api, `${exec}/stdout?follow=true`);
    expect(sha256(bytes)).toBe(sha256(observe.numbers(300_000)));
  });

  it("hangs up at the exit, which ends a reader but not what ignores it", async ({ box, expect }) => {
    const command = "trap '' HUP; sleep 300 & cat </dev/tty & echo hi";
    expect(await outputOf(box, command, PTY)).toMatch(/^hi\r\n/);
    await expect.poll(() => observe.processesIn(box)).toEqual(["sleep"]);
  });

  it("leaves the guest no terminal, however the exec ends", async ({ box, runner, expect, skip }) => {
    skip(!IS_ROOT, "only root can list a guest's descriptors");
    const { guest } = await observe.onHost(runner, box);
    expect((await box.exec(undefined, { argv: ["missing"], ...PTY })).end.reason).toBe("spawn_failed");
    expect((await box.exec("yes", { ...PTY, timeoutMs: 100 })).end.reason).toBe("timed_out");
    await outputOf(box, "true", { ...PTY, stdin: "unread\n".repeat(100_000) });
    const targets = () => readdirSync(`/proc/${guest}/fd`).map((fd) => readlinkSync(`/proc/${guest}/fd/${fd}`));
    await expect.poll(() => targets().filter((target) => /ptmx|pts/.test(target))).toEqual([]);
  });

  it("refuses calls while paused, and lets an attached client wait", async ({ api, box, expect }) => {
    const exec = await box.start("echo ready; read line; echo $line $(stty size)", PTY);
    const client = await openSocket(api, exec);
    await client.printed("ready");
    await api.ok("POST", `${box.path}/pause`);
    client.tell({ type: "resize", id: 1, cols: 90, rows: 20 });
    client.type("later\n");
    client.tell({ type: "signal", id: 2, signal: "SIGTERM" });
    expect((await client.heard("answer", ({ id }) => id === 2)).error.code).toBe("sandbox_paused");
    for (const [route, body] of [
      ["stdin", Buffer.from("x")],
      ["resize", { cols: 1, rows: 1 }],
    ])
      expect(await api.send("POST", `${exec}/${route}`, body)).toMatchObject(refusal(409, "sandbox_paused"));
    expect(client.text()).toBe("ready\r\n");
    await api.ok("POST", `${box.path}/resume`);
    expect([await client.closed, client.text()]).toEqual([1000, "ready\r\nlater\r\nlater 20 90\r\n"]);
  });
});
