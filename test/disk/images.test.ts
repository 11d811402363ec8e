import { execFileSync } from "node:child_process";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { vi } from "vitest";
import { sleep } from "../../protocol/async.ts";
import { Slot } from "../../runners/backends/slot.ts";
import { inModes, ROOT } from "../runner/modes.ts";
import { childrenOf, onHost, outputOf, until } from "../runner/observe.ts";
import { atOnce } from "../support/fixture.ts";
import { disksMountedFor, keepWriting, loopsUnder, MiB, write } from "./host.ts";

const takenMb = (slot) => (statSync(slot.diskFile).blocks * 512) / MiB;

inModes([ROOT], (it) => {
  it.for([16, 100, 2048, 1_048_576])(
    "gives a limit of %i MiB about that much space",
    async (diskMb, { api, runner, expect }) => {
      // The second is a copy of the first one's template.
      for (const _ of [1, 2]) {
        const box = await api.create({ limits: { diskMb } });
        const [blocks, inodes] = (await outputOf(box, "stat -fc '%a %d' .")).split(" ").map(Number);
        expect(blocks / 256 / diskMb).toBeGreaterThan(0.999);
        expect(blocks / 256 / diskMb).toBeLessThan(1.03);
        expect(inodes / 256 / diskMb).toBeGreaterThan(0.99);
        expect(takenMb((await onHost(runner, box)).slot)).toBeLessThan(16);
        await box.delete();
      }
    },
  );

  it("mounts it with a journal and barriers, without setuid or devices, and only inside", async ({
    box,
    runner,
    expect,
  }) => {
    const { slot } = await onHost(runner, box);
    const mounts = await outputOf(box, "grep -E ' (/workspace|/home/user|/tmp) ' /proc/mounts");
    expect(mounts.match(/ ext4 rw,nosuid,nodev,/g)).toHaveLength(3);
    const [loop] = loopsUnder(slot.path);
    expect(readFileSync(`/proc/fs/ext4/${loop}/options`, "utf8").split("\n")).toEqual(
      expect.arrayContaining(["barrier", "data=ordered"]),
    );
    expect(disksMountedFor(slot.readNote().processes[1].pid).filter((line) => line.includes(slot.id))).toEqual([]);
    expect(await outputOf(box, "stat -c '%U %a' /workspace ~ /tmp")).toBe("user 755\nuser 755\nuser 1777\n");
  });

  it("gives freed space back to the host", async ({ box, runner, expect }) => {
    const { slot } = await onHost(runner, box);
    await outputOf(box, `${write("big", 40)}; sync big`);
    expect(takenMb(slot)).toBeGreaterThan(40);
    await outputOf(box, "rm big; sync .");
    await expect.poll(() => takenMb(slot)).toBeLessThan(5);
  });

  it("writes more than its memory", async ({ api, expect }) => {
    const box = await api.create({ limits: { memoryMb: 32 } });
    expect(await outputOf(box, `${write("big", 100)}; stat -c %s big`)).toBe(`${100 * MiB}\n`);
    await box.delete();
  });

  it("has what was synced after a power loss", async ({ api, box, runner, stack, expect }) => {
    const { slot } = await onHost(runner, box);
    await outputOf(box, "echo synced >file; sync file; echo later >other");
    // A copy of a mounted disk is what a power loss leaves: nothing from the cache, and a journal to replay.
    const copy = join(stack.folder, "crashed");
    execFileSync("cp", ["--sparse=always", slot.diskFile, copy]);
    await api.ok("POST", `${box.path}/stop`);
    execFileSync("mv", [copy, slot.diskFile]);
    expect(await outputOf(box, "cat file")).toBe("synced\n");
  });

  it("starts again only once the old mount has gone", async ({ api, box, runner, expect }) => {
    const { slot, workspace } = await onHost(runner, box);
    const holder = openSync(join(workspace, "held"), "w");
    await api.ok("POST", `${box.path}/stop`);
    const read = outputOf(box, "cat held");
    await sleep(500);
    expect(loopsUnder(slot.path)).toHaveLength(1);
    writeFileSync(holder, "written last");
    closeSync(holder);
    expect(await read).toBe("written last");
  });

  it("says why a damaged disk does not start, and keeps it", async ({ api, box, runner, expect }) => {
    const { slot } = await onHost(runner, box);
    await api.ok("POST", `${box.path}/stop`);
    writeFileSync(slot.diskFile, Buffer.alloc(4096), { flag: "r+" });
    await expect(box.exec("true")).rejects.toThrow(/cannot mount the disk/);
    expect([existsSync(slot.diskFile), loopsUnder(slot.path)]).toEqual([true, []]);
  });

  it("clears unused disks at its start, and keeps one with files that it does not know", async ({
    api,
    box,
    runner,
    expect,
  }) => {
    const { slot } = await onHost(runner, box);
    await api.ok("POST", `${box.path}/stop`);
    const waiting = await until(() => runner.slots.find((each) => each.id !== slot.id && each.readNote()?.processes));
    await runner.kill();
    const forgotten = new Slot(runner.base, "slforgotten");
    execFileSync("cp", ["-a", "--sparse=always", slot.path, forgotten.path]);
    await runner.start();
    expect([existsSync(waiting.path), existsSync(forgotten.diskFile)]).toEqual([false, true]);
    expect([...loopsUnder(waiting.path), ...loopsUnder(forgotten.path)]).toEqual([]);
    execFileSync("rm", ["-r", forgotten.path]);
  });

  it.for(["launcher", "daemon", "launcher and daemon"])(
    "leaves nothing behind when the %s is killed among creates",
    async (victim, { api, box, runner, expect }) => {
      const { slot } = await onHost(runner, box);
      const [launcher] = childrenOf(runner.process.pid);
      const creates = atOnce(10, () => api.send("POST", "/v1/sandboxes", { limits: { diskMb: 64 } }));
      await vi.waitUntil(() => disksMountedFor(launcher).length > 0, { interval: 1, timeout: 30_000 });
      if (victim.includes("launcher")) process.kill(launcher, "SIGKILL");
      if (victim.includes("daemon")) await runner.kill().then(() => runner.start());
      for (const { body } of await creates) if (body.id) await api.handle(body.id).delete();
      // This sandbox keeps the old launcher's mount namespace alive. The other disk is the pool's.
      await expect.poll(() => loopsUnder(runner.base).length).toBeLessThanOrEqual(2);
      await expect.poll(() => disksMountedFor(slot.readNote().processes[1].pid)).toEqual([]);
      await expect.poll(() => runner.slots.length).toBeLessThanOrEqual(2);
      await box.delete();
      await expect.poll(() => [...loopsUnder(slot.path), ...[slot.path].filter(existsSync)]).toEqual([]);
    },
  );

  it("opens a slot as it was made, when the runner's abilities change", async ({ stack, api, expect }) => {
    const mkfs = join(stack.folder, "programs", "mkfs.ext4");
    mkdirSync(dirname(mkfs));
    const breakMkfs = () => writeFileSync(mkfs, "#!/bin/sh\necho out of order >&2; exit 1", { mode: 0o755 });
    const runnerLabels = { host: "changing" };
    const env = { PATH: `${dirname(mkfs)}:${process.env.PATH}` };
    breakMkfs();
    const runner = await stack.addRunner({ env, register: { labels: runnerLabels } });
    expect(runner.log).toMatch(/a watchdog keeps limits\.diskMb.*out of order/);
    const boxes = [];
    for (const [diskMb, change] of [
      ["watchdog", () => rmSync(mkfs)],
      ["kernel", breakMkfs],
    ]) {
      const box = await api.create({ runnerLabels, limits: { diskMb: 16 } });
      expect((await box.get()).enforcement.diskMb).toBe(diskMb);
      await outputOf(box, "echo kept >file");
      boxes.push(box);
      await runner.destroy();
      change();
      await runner.start();
      for (const each of boxes) expect(await outputOf(each, "cat file")).toBe("kept\n");
    }
    expect((await boxes[0].exec(`exec ${keepWriting("big")}`)).end).toEqual({ reason: "signaled", signal: "SIGXFSZ" });
    await runner.destroy();
    await expect.poll(() => loopsUnder(runner.base)).toEqual([]);
  });
});
