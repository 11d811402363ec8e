import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findByArgument } from "../../runners/backends/processes.ts";
import { loopsUnder } from "../disk/host.ts";
import { exited, resultOf, until, untilFile, untilPrinted } from "../runner/observe.ts";
import { sleeper } from "./fixtures.ts";
import { hold } from "./limits.ts";

const runningSlots = (runner) => runner.slots.filter((slot) => existsSync(slot.socket));

/** Every backend shows a slot's artifacts folder in its sandbox, so a note left in each tells which is whose. */
async function slotOf(runner, box) {
  const notes = runningSlots(runner).map((slot) => ({ slot, path: join(slot.artifactsFolder, "slot") }));
  for (const { slot, path } of notes) writeFileSync(path, slot.id);
  const id = await box.text("/artifacts/slot");
  for (const { path } of notes) rmSync(path, { force: true });
  return notes.find(({ slot }) => slot.id === id).slot;
}

/** Returns a look at all that the host holds for the slot. */
function tracesOf({ runner, leftovers }, slot, child?) {
  const paths = [slot.path, ...(slot.readNote()?.cgroups ?? [])];
  return async () => [
    ...paths.filter(existsSync),
    ...runner.processesOf(slot),
    ...(child ? findByArgument(child.seconds) : []),
    ...loopsUnder(slot.id),
    ...readFileSync("/proc/self/mounts", "utf8")
      .split("\n")
      .filter((line) => line.includes(slot.id)),
    ...((await leftovers?.(slot.tag(runner.id), slot)) ?? []),
  ];
}

export function cleanUp(it) {
  /** Deletes every sandbox, and returns the slot that then waits in the pool. */
  async function onlyThePool({ api, runner }) {
    for (const { id } of (await api.ok("GET", "/v1/sandboxes")).items) await api.handle(id).delete();
    return until(() => runner.slots.length === 1 && runningSlots(runner)[0]).catch(() => {
      throw new Error(`the runner has ${runner.slots.length} slots, and not just one in its pool:\n${runner.log}`);
    });
  }

  it("leaves nothing of all the sandboxes so far", async ({ site, runner, expect }) => {
    const { id } = await onlyThePool(site);
    expect(loopsUnder(runner.base).length).toBe(loopsUnder(id).length);
  });

  /** A guest that listens has yet to run its first exec, so a create may still miss it. */
  async function fromPool(site, create, settings) {
    for (const waitMs of [100, 1000, 3000]) {
      const waiting = await onlyThePool(site);
      await sleep(waitMs);
      const box = await create(settings);
      if ((await slotOf(site.runner, box)).id === waiting.id) return box;
    }
    throw new Error("the create did not take the guest that waited in the pool");
  }

  it("serves a create from the pool, with empty folders", async ({ site, create, expect }) => {
    const box = await fromPool(site, create, {});
    expect(await box.sh("find . ~ -mindepth 1")).toBe("");
  });

  it("keeps other limits in a guest from the pool, and then in a cold one", async ({ site, create, expect }) => {
    const box = await fromPool(site, create, { limits: { memoryMb: 64 } });
    expect((await box.exec(hold(160, 20))).end).toEqual({ reason: "out_of_memory" });
    // A start after a stop never comes from the pool.
    await box.to("stop");
    expect((await box.exec(hold(160, 20))).end).toEqual({ reason: "out_of_memory" });
  });

  it("adopts its sandboxes after the daemon's restart, and drops what was pooled", async ({
    site,
    api,
    runner,
    create,
    expect,
  }) => {
    await onlyThePool(site);
    const [running, paused] = [await create(), await create()];
    const execs = await Promise.all(
      [running, paused].map((box) => box.start(`echo one; ${untilFile("go")}; echo two`)),
    );
    for (const each of execs) await untilPrinted(api, each, "one");
    await paused.to("pause");
    await until(() => runningSlots(runner).length === 3);
    const before = runner.slots.map((slot) => tracesOf(site, slot));

    await runner.kill();
    await runner.start();
    await paused.to("resume");
    for (const box of [running, paused]) await box.put("go", "");
    for (const each of execs) expect(await resultOf(api, each)).toMatchObject({ end: exited(0), stdout: "one\ntwo\n" });
    for (const box of [running, paused]) await box.delete();
    for (const traces of before) await expect.poll(traces).toEqual([]);
  });

  it.for(["running", "paused", "stopped"])(
    "leaves nothing after deleting a %s sandbox that resists",
    async (state, { site, api, runner, create, expect }) => {
      await onlyThePool(site);
      const [box, child] = [await create(), sleeper()];
      const outside = join(site.stack.folder, `outside-${state}`);
      mkdirSync(join(outside, "kept"), { recursive: true });
      await box.sh(`ln -s ${outside} link; mkdir -p shut/inner; touch shut/inner/file; chmod 0 shut/inner shut`);
      const stubborn = `trap '' TERM HUP; (setsid env -i ${child.command} &); echo ready; while :; do ${child.command}; done`;
      await untilPrinted(api, await box.start(stubborn, { openStdin: true }), "ready");
      const traces = tracesOf(site, await slotOf(runner, box), child);
      if (state !== "running") await box.to(state === "paused" ? "pause" : "stop");
      expect(await traces()).not.toEqual([]);

      await box.delete();
      await expect.poll(traces).toEqual([]);
      expect(readdirSync(outside)).toEqual(["kept"]);
    },
  );
}
