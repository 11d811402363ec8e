import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inBothModes } from "./modes.ts";
import {
  childrenOf,
  exited,
  numbers,
  onHost,
  outputOf,
  resultOf,
  sha256,
  until,
  untilFile,
  untilPrinted,
} from "./observe.ts";

inBothModes((it) => {
  it.for(["SIGKILL", "SIGTERM"])("carries on with its execs after %s", async (signal, { api, box, runner, expect }) => {
    const { guest, workspace } = await onHost(runner, box);
    const steps = `i=0; until [ -e stop ]; do seq $((i + 1)) $((i += 2000)); echo $i >&2; sleep 0.01; done; echo $i >count`;
    const streaming = await box.start(steps);
    const reader = (await api.raw("GET", `${streaming}/stdout?follow=true`)).text();
    const talking = await box.start("cat", { stdin: "before ", openStdin: true });
    const ending = await box.start(`echo $$ >pid; ${untilFile("down")}; echo meanwhile; rm pid; exit 9`);
    const timing = await box.start("sleep 300", { timeoutMs: 1500 });
    await untilPrinted(api, streaming, "\n4000\n");
    await until(() => existsSync(join(workspace, "pid")));

    await runner.kill(signal);
    writeFileSync(join(workspace, "down"), "");
    // With no daemon, one exec exits and one times out.
    await until(() => childrenOf(guest).length === 2);
    await runner.start();

    expect(await resultOf(api, ending)).toMatchObject({ end: exited(9), stdout: "meanwhile\n" });
    expect((await resultOf(api, timing)).end).toEqual({ reason: "timed_out" });
    await api.ok("POST", `${talking}/stdin?offset=7&close=true`, Buffer.from("after"));
    expect(await resultOf(api, talking)).toMatchObject({ end: exited(0), stdout: "before after" });
    await outputOf(box, "touch stop");
    const text = await reader;
    const count = Number(readFileSync(join(workspace, "count"), "utf8"));
    expect(sha256(text)).toBe(sha256(numbers(count)));
    expect((await resultOf(api, streaming)).stderr).toBe(numbers(count / 2000).replace(/\d+/g, (n) => n * 2000));
    expect((await onHost(runner, box)).guest).toBe(guest);
  });

  it("keeps the files after a host restart, and calls its execs lost", async ({ api, box, runner, expect }) => {
    const command = "echo ran >>runs; echo home >~/file; echo started; sleep 300";
    const exec = await box.start(command, { id: "once" });
    await untilPrinted(api, exec, "started");
    await runner.destroy();
    await runner.start();
    expect(await resultOf(api, exec)).toMatchObject({ end: { reason: "lost" }, stdout: "started\n" });
    await box.start(command, { id: "once" });
    expect(await outputOf(box, "cat runs ~/file")).toBe("ran\nhome\n");
  });

  it("calls a killed guest's execs lost, and starts it again on the next call", async ({
    api,
    box,
    runner,
    expect,
  }) => {
    const { guest } = await onHost(runner, box);
    const exec = await box.start("echo kept | tee file; sleep 300");
    await untilPrinted(api, exec, "kept");
    process.kill(guest, "SIGKILL");
    expect(await resultOf(api, exec)).toMatchObject({ end: { reason: "lost" }, stdout: "kept\n" });
    expect(await outputOf(box, "cat file")).toBe("kept\n");
    expect((await box.get()).state).toBe("running");
  });

  it("replaces a killed launcher, and loses no sandbox", async ({ api, box, runner, expect }) => {
    const { slot } = await onHost(runner, box);
    const exec = await box.start(untilFile("go"));
    const [launcher] = childrenOf(runner.process.pid);
    process.kill(launcher, "SIGKILL");
    await until(() => !existsSync(`/proc/${launcher}`));
    // More than the pool holds.
    const fresh = await Promise.all([1, 2, 3].map(() => api.create()));
    expect(await Promise.all(fresh.map((each) => outputOf(each, "echo ok")))).toEqual(["ok\n", "ok\n", "ok\n"]);
    await outputOf(box, "touch go");
    expect((await resultOf(api, exec)).end).toEqual(exited(0));
    await box.delete();
    await expect.poll(() => existsSync(slot.path)).toBe(false);
  });
});
