import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "vitest";
import { ROOT_ONLY } from "../runner/modes.ts";
import { outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { IS_ROOT, ORDINARY_UID } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";
import { MiB, write } from "./host.ts";

/** Mounts a small filesystem on the base, which is the last argument, where only the daemon sees it. */
function onSmallDisk(uid) {
  const script = `for base; do :; done; mount -t tmpfs -o size=96m,uid=${uid} small "$base" && exec "$@"`;
  return ["unshare", "--mount", "sh", "-c", script, "sh"];
}

describe.skipIf(!IS_ROOT).concurrent(`a runner on a small disk${ROOT_ONLY}`, () => {
  it.for([
    ["root's", false],
    ["an ordinary user's", true],
  ])("takes no new sandbox when it is low, and deletes when it is full: %s", async ([, ordinary], context) => {
    const { expect, onTestFinished } = context;
    const stack = await startStack({ runner: { ordinary, wrapper: onSmallDisk(ordinary ? ORDINARY_UID : 0) } });
    onTestFinished(stack.stop);
    const { api, runner } = stack;
    const base = `/proc/${runner.process.pid}/root${runner.base}`;
    const slots = () => readdirSync(join(base, "slots"));
    const [box, big] = [await api.create(), await api.create()];
    // The stack cannot see these slots, so the daemon must end their guests itself.
    onTestFinished(async () => {
      rmSync(join(base, "rest"), { force: true });
      for (const { id } of (await api.ok("GET", "/v1/sandboxes")).items) await api.handle(id).delete();
      await expect.poll(() => slots().length).toBeLessThanOrEqual(1);
      await runner.kill("SIGTERM");
    });
    await outputOf(box, "echo kept >file");
    await api.ok("POST", `${box.path}/stop`);
    await outputOf(big, `${write("big", 64)}; sync big`);

    const message = expect.stringContaining("low on disk");
    expect(await api.send("POST", "/v1/sandboxes", {})).toMatchObject(refusal(503, "no_runner", { message }));
    expect(await outputOf(box, "cat file")).toBe("kept\n");
    const other = await stack.addRunner({ ordinary });
    for (const _ of [1, 2, 3, 4]) {
      const placed = await api.create();
      expect([(await placed.get()).runnerId, await outputOf(placed, "echo ok")]).toEqual([other.id, "ok\n"]);
    }

    const before = slots().length;
    expect(() => writeFileSync(join(base, "rest"), Buffer.alloc(40 * MiB))).toThrow(/ENOSPC/);
    await big.delete();
    await expect.poll(() => slots().length).toBe(before - 1);
    await stack.admin.ok("DELETE", `/v1/runners/${other.id}`);
    expect(await outputOf(await api.create(), "echo ok")).toBe("ok\n");
  });
});
