import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { apiClient } from "../support/api.ts";
import { NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn } from "../support/stand-in.ts";

const stack = useStack();

/** A sandbox on a runner of its own, whose guest can be made to hang. */
async function setUp() {
  const api = await stack.addTenant();
  const env = { SANDPLANE__POOL__SIZE: "0" };
  const runner = await stack.addRunner({ env, register: { tenantId: api.tenantId } });
  const sandbox = await api.create();
  await sandbox.exec("echo kept >file");
  const guest = runner.slots.flatMap((slot) => runner.processesOf(slot));
  const signalGuest = (signal) => guest.map(({ pid }) => process.kill(pid, signal));
  return { api, runner, sandbox, signalGuest, outgoing: () => readdirSync(join(runner.base, "outgoing")) };
}

test("snapshots take turns, and a stop fails them with its cause and leaves nothing", async ({ expect }) => {
  const { api, sandbox, signalGuest, outgoing } = await setUp();
  signalGuest("SIGSTOP");
  const snapshots = [1, 2, 3].map(() => api.send("POST", `${sandbox.path}/snapshots`));
  await expect.poll(outgoing).not.toEqual([]);
  await sleep(1000);
  expect(outgoing()).toHaveLength(1);
  await api.ok("POST", `${sandbox.path}/stop`);
  for (const answer of await Promise.all(snapshots)) expect(answer).toMatchObject(refusal(409, "conflict"));
  expect(outgoing()).toEqual([]);
});

test("a fork of a guest that hangs can be deleted, and its files go", async ({ expect }) => {
  const { api, runner, sandbox, signalGuest } = await setUp();
  signalGuest("SIGSTOP");
  const fork = api.handle((await api.ok("POST", `${sandbox.path}/fork`, { wait: false })).id);
  await expect.poll(() => runner.slots).toHaveLength(2);
  await sleep(500);
  await fork.delete();
  await expect.poll(() => runner.slots).toHaveLength(1);
  signalGuest("SIGCONT");
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
});

test("a daemon that dies while filling fails the create, and its key can be used again", async ({ expect }) => {
  const { api, runner, sandbox, signalGuest } = await setUp();
  const fork = () => api.send("POST", `${sandbox.path}/fork`, {}, { "idempotency-key": "once" });
  signalGuest("SIGSTOP");
  const first = fork();
  await expect.poll(() => runner.slots).toHaveLength(2);
  await sleep(1500);
  await runner.kill();
  signalGuest("SIGCONT");
  await runner.start();
  expect(await first).toMatchObject(refusal(500, "start_failed"));
  const second = api.handle((await fork()).body.id);
  expect((await second.exec("cat file")).stdout).toBe("kept\n");
  await Promise.all([sandbox.delete(), second.delete()]);
  expect(await usedBy(api)).toEqual(NOTHING_USED);
});

test("after a resume that was given up, a stop is recorded and frees the memory", async ({ expect }) => {
  const { api, runner, sandbox } = await setUp();
  await api.ok("POST", `${sandbox.path}/pause`);
  // As a resume leaves the record when its Worker goes away before it has called the runner.
  const admitted = "state = 'starting', fallback = 'paused', generation = generation + 1, start_by = 0";
  await probeOf(stack).sql(`UPDATE sandboxes SET ${admitted} WHERE runner_id = ?`, runner.id);
  expect(await stateOf(sandbox)).toBe("paused");
  expect((await api.ok("POST", `${sandbox.path}/stop`)).state).toBe("stopped");
  expect(await usedBy(api)).toEqual({ ...NOTHING_USED, sandboxes: 1 });
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
});

test("a slow upload of a part that ends after its snapshot is ready does not remove the part", async ({ expect }) => {
  const { api, sandbox } = await setUp();
  const { id } = await api.ok("POST", `${sandbox.path}/snapshots`);
  const bucket = await stack.miniflare.getR2Bucket("SNAPSHOTS");
  const part = new Uint8Array(await (await bucket.get(`snapshots/${id}/0`)).arrayBuffer());
  const standIn = await addStandIn(stack, { tenantId: (await stack.addTenant()).tenantId });
  const setState = (state) =>
    probeOf(stack).sql("UPDATE snapshots SET state = ?, runner_id = ? WHERE id = ?", state, standIn.id, id);
  await setState("creating");
  async function* slowly() {
    yield part.subarray(0, 1);
    await sleep(1000);
    await setState("ready");
    yield part.subarray(1);
  }
  const init = { body: slowly(), duplex: "half", headers: { "content-length": String(part.length) } };
  const { status } = await apiClient(stack.url, standIn.credential).raw("PUT", `/v1/runners/snapshots/${id}/0`, init);
  expect(status).toBe(204);
  expect((await (await api.create({ snapshot: id })).exec("cat file")).stdout).toBe("kept\n");
});
