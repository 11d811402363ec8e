import { describe, test } from "vitest";
import { Sandbox } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { atOnce, NOTHING_USED, refusal, stateOf, tally, usedBy, useStack } from "../support/fixture.ts";
import { execReport, never, STARTED, tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
const post = (api, body, key) => api.send("POST", "/v1/sandboxes", body, key && { "idempotency-key": key });
const idsOf = (answers) => new Set(answers.map(({ body }) => body.id));
const failToStart = () => Promise.reject(new SandplaneError("start_failed", "no space left"));

describe.concurrent("create", () => {
  test("a sandbox has the default profile, and get shows the same", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const { status, body } = await post(api);
    expect(status).toBe(201);
    expect(Sandbox.strict().parse(body)).toMatchObject({
      ...{ state: "running", runnerId: runner.id, isolation: "bubblewrap", network: "off", idleMs: 300_000 },
      ...{ limits: { cpus: 1, memoryMb: 512, pids: 128 }, description: expect.stringContaining("/workspace") },
    });
    expect(await api.handle(body.id).get()).toEqual(body);
  });

  test.for([
    ["name", { name: "one" }, undefined],
    ["Idempotency-Key", {}, "key"],
  ])("concurrent creates with one %s make one sandbox, even on a full quota", async ([, body, key], { expect }) => {
    const { api, runner } = await tenantWithStandIn(stack, { quota: { sandboxes: 1 } });
    const answers = await atOnce(10, () => post(api, body, key));
    expect(tally(answers)).toEqual({ 201: 1, 200: 9 });
    expect([...idsOf(answers)]).toEqual([...runner.sandboxes.keys()]);
    expect(answers.map(({ body }) => body.state)).toEqual(Array(10).fill("running"));
  });

  test("a key is refused with another body, whatever the order of its fields", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack);
    const { body } = await post(api, { idleMs: 0, labels: { constructor: "a", b: "b" } }, "key");
    const reordered = await post(api, { labels: { b: "b", constructor: "a" }, idleMs: 0 }, "key");
    expect(reordered).toMatchObject({ status: 200, body: { id: body.id } });
    expect(await post(api, { idleMs: 1 }, "key")).toMatchObject(refusal(409, "conflict", { sandboxId: body.id }));
  });

  test("names and keys are each tenant's own, and a delete frees the name", async ({ expect }) => {
    const [{ api }, { api: other }] = await atOnce(2, () => tenantWithStandIn(stack));
    const answers = [await post(api, { name: "one" }, "key"), await post(other, { name: "one" }, "key")];
    await api.handle(answers[0].body.id).delete();
    answers.push(await post(api, { name: "one" }));
    expect([tally(answers), idsOf(answers).size]).toEqual([{ 201: 3 }, 3]);
  });

  test("wait: false answers 202 at once, and an exec waits for the start", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const ready = Promise.withResolvers();
    runner.methods["sandbox.start"] = (spec) => ready.promise.then(() => runner.usual["sandbox.start"](spec));
    const answer = await post(api, { wait: false });
    expect(answer).toMatchObject({ status: 202, body: { state: "starting" } });
    const result = api.handle(answer.body.id).exec("true");
    await expect.poll(() => runner.calls).toHaveLength(2);
    ready.resolve();
    expect((await result).end.exitCode).toBe(0);
  });

  test("a failed create says why, frees its slot, and takes no exec", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack, { methods: { "sandbox.start": failToStart } });
    const answer = await post(api);
    expect(answer).toMatchObject(refusal(500, "start_failed", { message: "no space left" }));
    const sandbox = api.handle(answer.body.error.sandboxId);
    expect(await sandbox.get()).toMatchObject({ state: "failed", reason: "no space left" });
    expect(await usedBy(api)).toEqual(NOTHING_USED);
    await expect(sandbox.exec("true")).rejects.toThrow(/409.*no space left/);
  });
});

describe.concurrent("list and patch", () => {
  test("a list filters by state, name and labels", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack);
    await api.create({ name: "a", labels: { team: "x", "app.io/tier": "k=v" } });
    await api.ok("POST", `${(await api.create({ name: "b", labels: { team: "y" } })).path}/stop`);
    await (await api.create({ name: "c", labels: { team: "x" } })).delete();
    for (const [query, names] of Object.entries({
      "": "ba",
      "state=stopped": "b",
      "state=deleted": "c",
      "name=a": "a",
      "label=team": "ba",
      "label=team=x": "a",
      "label=team&label=app.io/tier=k=v": "a",
      "label=team=y&state=running": "",
    })) {
      const { items } = await api.ok("GET", `/v1/sandboxes?${query}`);
      expect(items.map(({ name }) => name).join(""), query).toBe(names);
    }
  });

  test("pages hold each sandbox once, while others come and go", async ({ expect }) => {
    const { api } = await tenantWithStandIn(stack);
    const made = await atOnce(6, () => api.create());
    const seen = [];
    for (let query = "limit=2"; query; ) {
      const { items, nextCursor } = await api.ok("GET", `/v1/sandboxes?${query}`);
      seen.push(...items.map(({ id }) => id));
      await Promise.all([api.create(), api.handle(items.at(-1).id).delete()]);
      query = nextCursor && `limit=2&cursor=${nextCursor}`;
    }
    expect(seen).toEqual(
      made
        .map(({ id }) => id)
        .sort()
        .reverse(),
    );
  });

  test("a patch changes what it names, and tells the runner the times", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const { path, id } = await api.create({ labels: { a: "1" } });
    const patch = (change) => api.ok("PATCH", path, change);
    const timed = await patch({ ttlMs: 600_000, idleMs: 0 });
    expect(timed).toMatchObject({ ttlMs: 600_000, idleMs: 0, labels: { a: "1" }, expiresAt: expect.any(String) });
    expect(await patch({})).toEqual(timed);
    expect(await patch({ labels: { b: "2" } })).toEqual({ ...timed, labels: { b: "2" } });
    expect(await patch({ ttlMs: null })).toMatchObject({ ttlMs: null, expiresAt: null, idleMs: 0 });
    expect(runner.callsOf("sandbox.update").map(({ params }) => params)).toEqual([
      { id, idleMs: 0, expiresInMs: 600_000 },
      { id, expiresInMs: null },
    ]);
  });
});

describe.concurrent("delete", () => {
  test.for([
    ["starting", never],
    ["running", undefined],
    ["stopped", undefined],
    ["failed", failToStart],
  ])("a %s sandbox can be deleted, and again", async ([state, start], { expect }) => {
    const { api, runner } = await tenantWithStandIn(stack, { methods: { "sandbox.start": start } });
    const sandbox = await api.create({ wait: false });
    if (state === "stopped") await api.ok("POST", `${sandbox.path}/stop`);
    await expect.poll(() => stateOf(sandbox)).toBe(state);
    for (const _ of [1, 2]) expect((await api.send("DELETE", sandbox.path)).status).toBe(204);
    expect([await stateOf(sandbox), await usedBy(api), runner.sandboxes.size]).toEqual(["deleted", NOTHING_USED, 0]);
    for (const request of [
      ["POST", `${sandbox.path}/execs`, { command: "true" }],
      ["POST", `${sandbox.path}/stop`],
      ["PATCH", sandbox.path, { idleMs: 0 }],
    ]) {
      expect(await api.send(...request)).toMatchObject(refusal(404, "not_found"));
    }
  });

  test("a start that finishes after the delete does not bring the sandbox back", async ({ expect }) => {
    const ready = Promise.withResolvers();
    const { api, runner } = await tenantWithStandIn(stack, {
      methods: { "sandbox.start": () => ready.promise.then(() => STARTED) },
    });
    const created = post(api);
    await expect.poll(() => runner.calls).toHaveLength(1);
    const { id } = runner.calls[0].params;
    await api.handle(id).delete();
    ready.resolve();
    expect(await created).toMatchObject(refusal(404, "not_found"));
    const corrections = await runner.report({ sandboxes: [{ id, generation: 1, state: "running" }] });
    expect(corrections).toMatchObject([{ id, action: "delete" }]);
    expect(await usedBy(api)).toEqual(NOTHING_USED);
  });

  test("an exec that its runner has forgotten keeps its end, and says that its output is gone", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const sandbox = await api.create();
    await runner.report({ execs: [execReport(sandbox.id, "old", { stdoutBytes: 5 })] });
    await sandbox.delete();
    const exec = `${sandbox.path}/execs/old`;
    const omitted = { stdout: { offset: 0, bytes: 5 } };
    expect(await api.ok("GET", exec)).toMatchObject({ end: { exitCode: 0 }, stdout: "", truncated: true, omitted });
    expect(await api.send("GET", `${exec}/stdout`)).toMatchObject(refusal(410, "output_dropped", { firstOffset: 5 }));
  });
});
