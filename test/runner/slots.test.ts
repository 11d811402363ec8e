import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { identify } from "../../runners/backends/processes.ts";
import { TestRunner } from "../support/runner.ts";
import { inBothModes } from "./modes.ts";
import { childrenOf, exited, onHost, outputOf, resultOf, until, untilFile, untilPrinted } from "./observe.ts";

/** The slot that waits in the pool. No other sandbox may exist. */
const pooled = (runner) =>
  until(() => runner.slots.length === 1 && runner.slots[0].readNote()?.processes && runner.slots[0]);

inBothModes((it, { ordinary }) => {
  it("gives a guest from the pool the requested limits, and never uses it again", async ({ api, runner, expect }) => {
    const waiting = await pooled(runner);
    const first = await api.create({ limits: { memoryMb: 32 } });
    expect((await onHost(runner, first)).slot.id).toBe(waiting.id);
    const hog = `touch used; perl -e '$m = "x"; $m x= 64 << 20; sleep 1'`;
    expect((await first.exec(hog)).end).toEqual({ reason: "out_of_memory" });
    await first.delete();
    await until(() => !existsSync(waiting.path));

    const second = await api.create();
    expect(await outputOf(second, `ls -A; ${hog}`)).toBe("");
    expect((await onHost(runner, second)).slot.id).not.toBe(waiting.id);
    await second.delete();
  });

  it("leaves no process, cgroup or file after a delete", async ({ api, box, stack, runner, expect }) => {
    const outside = join(stack.folder, "outside");
    mkdirSync(outside);
    writeFileSync(join(outside, "file"), "");
    await outputOf(
      box,
      `ln -s ${outside} link; mkdir -p locked/inner; touch locked/inner/file; chmod 0 locked/inner; chmod 500 locked
       perl -e 'for (1..600) { mkdir "deep-folder"; chdir "deep-folder" } open F, ">file"; chmod 0500, "."'`,
    );
    const exec = await box.start("trap '' TERM HUP; setsid sleep 300 & echo ready; while :; do sleep 300; done");
    const { slot, cgroups, guest } = await onHost(runner, box);
    await outputOf(box, "chmod 0 /workspace");
    await untilPrinted(api, exec, "ready");
    const treeOf = (pid) => [pid, ...childrenOf(pid).flatMap(treeOf)];
    const pids = [...treeOf(guest), ...runner.processesOf(slot).map(({ pid }) => pid)];

    await box.delete();
    await expect.poll(() => [slot.path, ...cgroups].filter(existsSync)).toEqual([]);
    expect(pids.filter(identify)).toEqual([]);
    expect(readdirSync(outside)).toEqual(["file"]);
  });

  it("refuses a second daemon on its base", async ({ box, stack, runner, expect }) => {
    const second = new TestRunner(runner.id, join(runner.base, ".."), { url: stack.url, ordinary });
    await expect(second.start()).rejects.toThrow(/another (runner|daemon)/i);
    expect(await outputOf(box, "echo ok")).toBe("ok\n");
  });

  it("cleans up only its own when it shares a host", async ({ api, box, stack, runner, expect }) => {
    const exec = await box.start(untilFile("go"));
    const other = await stack.addRunner({ ordinary, register: { labels: { which: "other" } } });
    const leftover = await pooled(other);
    const ours = runner.slots.filter((slot) => runner.processesOf(slot).length > 0);
    await other.kill();
    await other.start();
    expect([existsSync(leftover.path), other.processesOf(leftover)]).toEqual([false, []]);
    expect(ours.filter((slot) => runner.processesOf(slot).length === 0)).toEqual([]);
    await outputOf(box, "touch go");
    expect((await resultOf(api, exec)).end).toEqual(exited(0));
  });
});
