import { SIGNALS } from "../../protocol/signals.ts";
import { inBothModes } from "../runner/modes.ts";
import { exited, outputOf, processesIn, resultOf, until, untilFile, untilPrinted } from "../runner/observe.ts";

/** Children that leave the session, lose their parent, drop their variables and ignore TERM. */
const STUBBORN = `setsid sleep 300 & (setsid env -i sleep 300 &); (trap '' TERM HUP; sleep 300; :) & echo so far; wait`;

const kill = (api, exec, signal?) => api.ok("POST", `${exec}/kill`, { signal });

inBothModes(({ concurrent: it }) => {
  it("answers when the command exits, and lets its background child live on", async ({ box, expect }) => {
    expect(await box.exec("sleep 300 & echo hi")).toMatchObject({ end: exited(0), stdout: "hi\n" });
    await expect.poll(() => processesIn(box)).toEqual(["sleep"]);
  });

  it("lets a background child write after its exec has ended", async ({ box, expect }) => {
    await outputOf(box, `(${untilFile("go")}; seq 100000 && echo survived >proof) &`);
    expect(await outputOf(box, `touch go; until [ -s proof ]; do sleep 0.02; done; cat proof`)).toBe("survived\n");
  });

  it("ends the whole tree on a timeout, and nothing else", async ({ box, expect }) => {
    await outputOf(box, "tail -f /dev/null &");
    await box.start("exec cat", { openStdin: true });
    expect(await box.exec(STUBBORN, { timeoutMs: 1500 })).toMatchObject({
      end: { reason: "timed_out" },
      stdout: "so far\n",
    });
    expect(await processesIn(box)).toEqual(["cat", "tail"]);
  });

  it("ends the whole tree on a kill, and nothing else", async ({ api, box, expect }) => {
    await outputOf(box, "tail -f /dev/null &");
    const exec = await box.start(STUBBORN);
    await untilPrinted(api, exec, "so far");
    await kill(api, exec);
    expect(await resultOf(api, exec)).toMatchObject({ end: { reason: "killed" }, stdout: "so far\n" });
    expect(await processesIn(box)).toEqual(["tail"]);
  });

  it("ends a tree that keeps moving to a new process", async ({ api, box, expect }) => {
    const exec = await box.start("hop() { echo >>hops; hop & }; hop; echo hopping; sleep 300");
    await untilPrinted(api, exec, "hopping");
    await kill(api, exec);
    expect(await outputOf(box, "rm hops; sleep 0.2; ls")).toBe("");
  });

  it("kills what an ended exec left behind, and keeps its end", async ({ api, box, expect }) => {
    const exec = `${box.path}/execs/${(await box.exec("setsid sleep 300 &")).id}`;
    // Long enough for the guest to have forgotten the exec itself.
    await outputOf(box, "tail -f /dev/null & sleep 0.4");
    await kill(api, exec);
    await expect.poll(() => processesIn(box)).toEqual(["tail"]);
    expect((await resultOf(api, exec)).end).toEqual(exited(0));
  });

  it("does not hit a later exec with the kill of an ended one", async ({ api, box, expect }) => {
    const ended = `${box.path}/execs/${(await box.exec("true")).id}`;
    const later = await box.start(`echo ready; ${untilFile("go")}`);
    await untilPrinted(api, later, "ready");
    await kill(api, ended, "SIGTERM");
    await kill(api, ended);
    await outputOf(box, "touch go");
    expect((await resultOf(api, later)).end).toEqual(exited(0));
  });

  it("delivers every signal that can be caught", async ({ api, box, expect }) => {
    const signals = SIGNALS.filter((name) => !["SIGKILL", "SIGSTOP"].includes(name));
    const script = `$| = 1; $SIG{$_} = sub { print "SIG$_[0]\\n" } for @ARGV; print "ready\\n"; sleep 1 while 1`;
    const exec = await box.start(undefined, { argv: ["perl", "-e", script, ...signals.map((name) => name.slice(3))] });
    await untilPrinted(api, exec, "ready");
    for (const signal of signals) {
      await kill(api, exec, signal);
      await untilPrinted(api, exec, signal);
    }
    expect(await api.ok("GET", exec)).toMatchObject({ end: null, stdout: `ready\n${signals.join("\n")}\n` });
  });

  it("reports an uncaught signal, which the whole tree gets", async ({ api, box, expect }) => {
    const exec = await box.start("setsid sleep 300 & echo ready; wait");
    await untilPrinted(api, exec, "ready");
    await kill(api, exec, "SIGTERM");
    expect((await resultOf(api, exec)).end).toEqual({ reason: "signaled", signal: "SIGTERM" });
    await expect.poll(() => processesIn(box)).toEqual([]);
  });

  it("keeps the exit code of a process that handles TERM", async ({ api, box, expect }) => {
    const exec = await box.start("trap 'echo bye; exit 5' TERM; sleep 300 & echo ready; wait");
    await untilPrinted(api, exec, "ready");
    await kill(api, exec, "SIGTERM");
    expect(await resultOf(api, exec)).toMatchObject({ end: exited(5), stdout: "ready\nbye\n" });
  });

  it("stops, continues and kills a stopped tree", async ({ api, box, expect }) => {
    const exec = await box.start("echo $$ >pid; echo ready; exec sleep 300");
    await untilPrinted(api, exec, "ready");
    for (const [signal, state] of [
      ["SIGSTOP", "T"],
      ["SIGCONT", "S"],
      ["SIGSTOP", "T"],
    ]) {
      await kill(api, exec, signal);
      await until(async () => (await outputOf(box, "cut -d ' ' -f 3 /proc/$(<pid)/stat")) === `${state}\n`);
    }
    await kill(api, exec, "SIGKILL");
    expect((await resultOf(api, exec)).end).toEqual({ reason: "killed" });
  });

  it("keeps a kill of the process group inside its exec", async ({ api, box, expect }) => {
    const other = await box.start("sleep 300");
    expect((await box.exec("kill 0")).end).toEqual({ reason: "signaled", signal: "SIGTERM" });
    expect((await api.ok("GET", other)).end).toBeNull();
  });

  it("reaps orphans", async ({ box, expect }) => {
    await outputOf(box, "for i in $(seq 30); do (sleep 0.05 &); done");
    await expect.poll(() => processesIn(box)).toEqual([]);
  });
});
