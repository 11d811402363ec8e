import { afterAll, beforeAll, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import type { Api } from "../support/api.ts";
import { describeOneUser, refusal, useStack } from "../support/fixture.ts";
import { followEvents, followRaw } from "../support/followers.ts";
import { type LinkProxy, tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import type { TestRunner } from "../support/runner.ts";

const stack = useStack();
const probe = probeOf(stack);
// The tests of one user share a link, so they take turns.
const inTurn = { concurrent: false };

/** Counts until it is told to stop, so that every fault falls in mid-command. */
const COUNT = `echo ran >>runs; n=0
  until [ -e stop ]; do seq $((n + 1)) $((n + 100)); n=$((n + 100)); sleep 0.05; done
  echo "counted $n"; exit 7`;

function wholeCount(text) {
  const total = Number(/counted (\d+)\n$/.exec(text)?.[1]);
  return `${Array.from({ length: total }, (_, index) => `${index + 1}\n`).join("")}counted ${total}\n`;
}

describeOneUser((user) => {
  let api: Api, proxy: LinkProxy, runner: TestRunner;
  beforeAll(async () => {
    ({ api, proxy, runner } = await tenantBehindProxy(stack, user));
  });
  afterAll(() => proxy?.close());

  const history = async ({ path }) => (await api.ok("GET", `${path}/execs`)).items;

  /** One exec with a waiting client, a raw follower and an SSE client. */
  async function startCounting(expect) {
    const sandbox = await api.create();
    const exec = `${sandbox.path}/execs/count`;
    const waiter = api.send("POST", `${sandbox.path}/execs`, { id: "count", command: COUNT, timeoutMs: 120_000 });
    await expect.poll(() => history(sandbox)).toHaveLength(1);
    return { sandbox, exec, waiter, raw: await followRaw(api, exec), events: await followEvents(api, exec) };
  }

  test.for([
    ["a cut link", 3, () => proxy.cut()],
    ["a reset hub", 3, () => probe.resetHub(runner.id)],
    ["a black-holed link", 1, () => proxy.blackHole()],
  ])("%s is invisible to waiting and streaming clients", inTurn, async ([, times, fault], { expect }) => {
    const { sandbox, waiter, raw, events } = await startCounting(expect);
    for (let round = 0; round < times; round++) {
      const connections = proxy.connections();
      await fault();
      await expect.poll(proxy.connections).toBeGreaterThan(connections);
      const before = Math.max(raw.text.length, events.text.length);
      await expect.poll(() => Math.min(raw.text.length, events.text.length)).toBeGreaterThan(before);
    }
    expect((await sandbox.exec("touch stop; cat runs")).stdout).toBe("ran\n");

    const end = { reason: "exited", exitCode: 7 };
    const { status, body } = await waiter;
    expect({ status, end: body.end, truncated: body.truncated }).toEqual({ status: 200, end, truncated: false });
    expect([await raw.done, await events.done]).toEqual(["ended", "ended"]);
    expect(events.last).toMatchObject({ event: "end", end });
    for (const text of [body.stdout, raw.text, events.text]) expect(text).toBe(wholeCount(body.stdout));
  });

  test("a large stdin arrives once and whole across cuts", inTurn, async ({ expect }) => {
    const sandbox = await api.create();
    const exec = await sandbox.start("until [ -e go ]; do sleep 0.05; done; wc -c", { openStdin: true });
    const written = api.send("POST", `${exec}/stdin?close=true`, new Uint8Array(6_000_000));
    for (const fault of [() => proxy.cut(), () => probe.resetHub(runner.id)]) {
      await sandbox.exec("sleep 0.2");
      await fault();
    }
    await sandbox.exec("touch go");
    expect((await written).status).toBe(204);
    expect((await api.ok("GET", `${exec}?wait=true`)).stdout).toBe("6000000\n");
  });

  test("a stdio server is the same process after its reader and the link drop", inTurn, async ({ expect }) => {
    const sandbox = await api.create();
    const exec = await sandbox.start('n=0; while read line; do echo "$((n += 1)) $line"; done', { openStdin: true });
    const say = (line, query = "") => api.ok("POST", `${exec}/stdin${query}`, Buffer.from(`${line}\n`));
    const first = await followRaw(api, exec);
    await say("one");
    await expect.poll(() => first.text).toBe("1 one\n");

    first.leave();
    proxy.cut();
    await say("two");
    const second = await followRaw(api, exec, first.text.length);
    await say("three", "?close=true");
    expect(await second.done).toBe("ended");
    expect(second.text).toBe("2 two\n3 three\n");
  });

  test("a silent runner is a typed error in bounded time, and the truth comes later", inTurn, async ({ expect }) => {
    const { sandbox, exec, waiter, raw, events } = await startCounting(expect);
    const since = Date.now();
    proxy.refuse(true);
    proxy.blackHole();

    const unknown = refusal(503, "runner_offline", { execId: "count" });
    expect(await waiter).toMatchObject(unknown);
    expect([await raw.done, await events.done]).toEqual(["cut", "ended"]);
    expect(events.last).toMatchObject({ event: "error", ...unknown.body });
    expect(Date.now() - since).toBeLessThan(LIMITS.reconnectGraceMs + 10_000);
    expect(await api.send("POST", `${exec}/kill`)).toMatchObject(unknown);
    expect(await api.send("POST", `${exec}/stdin`, Buffer.from("x"))).toMatchObject(unknown);
    expect(await history(sandbox)).toMatchObject([{ id: "count", end: null }]);

    proxy.refuse(false);
    await expect.poll(async () => (await api.ok("GET", `/v1/runners/${runner.id}`)).state).toBe("online");
    expect((await sandbox.exec("touch stop; cat runs")).stdout).toBe("ran\n");
    const { end, stdout } = await api.ok("GET", `${exec}?wait=true`);
    expect(end).toEqual({ reason: "exited", exitCode: 7 });
    expect(stdout).toBe(wholeCount(stdout));
  });

  test("removing the runner ends an exec as lost for all, and stops the daemon", inTurn, async ({ expect }) => {
    const { exec, waiter, events } = await startCounting(expect);
    await stack.admin.ok("DELETE", `/v1/runners/${runner.id}`);

    const lost = { end: { reason: "lost", message: "its runner was removed" } };
    expect(await waiter).toMatchObject({ status: 200, body: lost });
    await events.done;
    expect(events.last).toMatchObject({ event: "end", ...lost });
    expect(await api.ok("GET", exec)).toMatchObject(lost);
    await expect.poll(() => runner.process.exitCode).not.toBeNull();
    expect(runner.slots.flatMap((slot) => runner.processesOf(slot))).toEqual([]);
  });
});
