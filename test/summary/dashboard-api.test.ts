import { describe, expect, test } from "vitest";
import { Sandplane, signIn } from "../../client/sdk/index.ts";
import { Self } from "../../protocol/api/access.ts";
import { Summary } from "../../protocol/api/summary.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { DAY_MS, HOUR_MS } from "../../protocol/usage.ts";
import { mint } from "../policy/support.ts";
import { apiClient } from "../support/api.ts";
import { atOnce, refusal, tally, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn, execReport, tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
const sql = (...query) => probeOf(stack).sql(...query);
const sdk = ({ url, token }, more = {}) => new Sandplane({ url, token, ...more });
const RUNNING = { end: null, durationMs: null };

test("any token can ask who it is", async () => {
  const token = await mint(stack.api, { scopes: ["write"], profiles: ["default"], expiresInMs: HOUR_MS });
  expect(Self.parse(await sdk(token).self())).toEqual({
    ...{ tenantId: "default", tenantName: "default", tokenId: token.id, name: "made", scopes: ["write"] },
    ...{ profiles: ["default"], sandboxId: null, maxTier: "sandbox_edit", expiresAt: token.expiresAt },
  });
  expect(await sdk(stack.admin).self()).toMatchObject({ tokenId: null, scopes: ["admin"] });
});

describe("a summary", () => {
  test("counts each exec once, however often and in whatever order it is reported", async () => {
    const { api, runner } = await tenantWithStandIn(stack);
    const { id } = await api.create();
    const running = ["a", "b", "c"].map((name) => execReport(id, name, RUNNING));
    const ended = [
      execReport(id, "a", { durationMs: 100 }),
      execReport(id, "b", { durationMs: 1000, end: { reason: "timed_out" } }),
      execReport(id, "d", { durationMs: 10, end: { reason: "exited", exitCode: 2 }, startedAt: 8e15 }),
    ];
    for (const execs of [running, ended, [...ended, ...ended], running]) await runner.report({ execs });
    await stack.admin.ok("DELETE", `/v1/runners/${runner.id}`);
    const { total, series, sandboxes, pendingApprovals } = Summary.parse(await sdk(api).summary());
    expect(total).toMatchObject({ execs: 4, failed: 3, failures: { exited: 1, timed_out: 1, lost: 1, killed: 0 } });
    expect([total.p50Ms / 100, total.p95Ms / 1000]).toEqual([expect.closeTo(1, 1), expect.closeTo(1, 1)]);
    expect([series.length, pendingApprovals]).toEqual([60, null]);
    expect(sandboxes).toEqual({ starting: 0, running: 0, paused: 0, stopped: 0, failed: 1, deleted: 0 });
    await sql("DELETE FROM sandboxes WHERE id = ?", id);
    expect((await sdk(api).summary()).sandboxes.failed).toBe(0);
  });

  test("puts late reports in their own step, and shows a token only its profiles", async () => {
    const { api, runner } = await tenantWithStandIn(stack);
    const { id } = await api.create();
    const ages = [0, 5 * HOUR_MS, 5 * HOUR_MS, 9 * DAY_MS, 9 * DAY_MS, 40 * DAY_MS];
    await runner.report({ execs: ages.map((age, at) => execReport(id, `e${at}`, { startedAt: Date.now() - age })) });
    const counts = (client) =>
      Promise.all(["hour", "day", "month"].map(async (range) => (await sdk(client).summary({ range })).total.execs));
    expect(await counts(api)).toEqual([1, 3, 5]);
    expect(await sql("SELECT span FROM exec_rollups WHERE tenant_id = ?", api.tenantId)).toHaveLength(3);
    expect(await counts(await mint(api, { profiles: ["workstation"] }))).toEqual([0, 0, 0]);
    expect(await stack.api.send("GET", `/v1/summary?tenantId=${api.tenantId}`)).toMatchObject(
      refusal(404, "not_found"),
    );
    expect(await sdk(stack.admin).summary({ tenantId: api.tenantId })).toMatchObject({ sandboxes: { running: 1 } });
  });
});

describe("the feed", () => {
  /** What has happened after an id, and the id to go on from. */
  async function look(client, after?: string) {
    const headers = after ? { "last-event-id": after } : {};
    const text = await (await client.raw("GET", "/v1/events?follow=false", { headers })).text();
    const changes = [...text.matchAll(/^event: change\ndata: (.*)$/gm)].map(([, data]) => JSON.parse(data));
    const told = changes.map(({ kind, state }) => `${kind} ${state}`);
    return { told, changes, reset: text.includes("event: reset"), id: [...text.matchAll(/^id: (\d+)/gm)].at(-1)[1] };
  }

  test("tells each token of what it may see, once", async () => {
    const api = await stack.addTenant();
    const [stranger, { id: start }] = [await stack.addTenant(), await look(api)];
    const elsewhere = await look(stranger);
    const runner = await addStandIn(stack, { tenantId: api.tenantId });
    const sandbox = await api.create({ tier: "read_only" });
    for (const more of [RUNNING, {}, {}]) await runner.report({ execs: [execReport(sandbox.id, "one", more)] });
    await api.send("POST", `${sandbox.path}/execs`, { command: "true" });
    const runners = ["runner pending", "runner offline", "runner online"];
    const inside = ["sandbox starting", "sandbox running", "exec running", "exec ended"];
    const all = await look(api, start);
    expect(all.told).toEqual([...runners, ...inside, "approval pending"]);
    expect(all.changes).toContainEqual({ kind: "exec", id: "one", sandboxId: sandbox.id, state: "ended" });
    expect(await look(api, all.id)).toMatchObject({ told: [], reset: false });
    const toldTo = async (fields) =>
      (await look(await mint(stack.admin, { tenantId: api.tenantId, ...fields }), start)).told;
    expect(await toldTo({ sandboxId: sandbox.id })).toEqual(inside);
    expect(await toldTo({ profiles: ["workstation"] })).toEqual(runners);
    expect(await toldTo({ scopes: ["approvals"] })).toEqual(["approval pending"]);
    expect(await look(stranger, elsewhere.id)).toMatchObject({ told: [], reset: false });
  });

  test("writes nothing while nobody listens, and then says that it missed something", async () => {
    const { api } = await tenantWithStandIn(stack);
    await api.create();
    const { id, reset } = await look(api);
    // As if its last listener had left long ago.
    await sql("UPDATE listeners SET until = 0 WHERE tenant_id = ?", api.tenantId);
    await api.create();
    expect([reset, await sql("SELECT * FROM changes WHERE tenant_id = ?", api.tenantId)]).toEqual([true, []]);
    for (const stale of [`${Number(id) - 1}`, "1", "9".repeat(16)]) expect((await look(api, stale)).reset).toBe(true);
    expect(await api.send("GET", "/v1/events", undefined, { "last-event-id": "x" })).toMatchObject({ status: 400 });
  });

  test("goes on in the SDK from stream to stream, with no retry", async () => {
    const { api } = await tenantWithStandIn(stack);
    const token = await mint(api);
    let streams = 0;
    const shortAtFirst = (url, init) => fetch(streams++ < 3 ? `${url}?follow=false` : url, init);
    const events = sdk(token, { fetch: shortAtFirst, retryMs: 0 }).events();
    expect((await events.next()).value.kind).toBe("reset");
    const { id } = await api.create();
    for (const state of ["starting", "running"]) expect((await events.next()).value).toMatchObject({ id, state });
    const next = events.next();
    await expect.poll(() => streams).toBe(4);
    await api.ok("PATCH", `/v1/sandboxes/${id}`, { labels: { a: "b" } });
    expect((await next).value).toMatchObject({ kind: "sandbox", id });
    await events.return();
  });

  test("ends with an error event, and is not cut, when its token is revoked", async () => {
    const token = await mint(stack.api);
    const response = await token.raw("GET", "/v1/events");
    await stack.api.ok("DELETE", `/v1/tokens/${token.id}`);
    expect(await response.text()).toMatch(/event: error\ndata: .*the token was revoked.*\n\n$/);
  });
});

describe("a sign-in code", () => {
  const redeem = (code) => apiClient(stack.url, code).send("POST", "/v1/sign-ins/redeem");

  test("trades once, even in a race, and is no token itself", async () => {
    const { code, url } = await sdk(stack.admin).signIns.create();
    expect(url).toBe(`${stack.url}/#/sign-in/${code}`);
    expect((await apiClient(stack.url, code).send("GET", "/v1/self")).status).toBe(401);
    const answers = await atOnce(5, () => redeem(code));
    expect(tally(answers)).toEqual({ 200: 1, 401: 4 });
    const { id, token, scopes, expiresAt } = answers.find(({ status }) => status === 200).body;
    expect(scopes).toEqual(["admin"]);
    expect((Date.parse(expiresAt) - Date.now()) / LIMITS.signInMs).toBeCloseTo(1);
    const log = JSON.stringify(await apiClient(stack.url, token).ok("GET", `/v1/audit?actor=${id}`));
    expect([log.includes("sign-in.redeem"), log.includes(code)]).toEqual([true, false]);
  });

  test("dies with time and with its maker, whom its token does not outlive", async () => {
    const maker = await mint(stack.api, { expiresInMs: HOUR_MS });
    const [good, old, orphan] = await atOnce(3, () => sdk(maker).signIns.create());
    expect(await signIn(stack.url, good.code)).toMatchObject({ parentId: maker.id, expiresAt: maker.expiresAt });
    await sql("UPDATE tokens SET expires_at = ? WHERE id = ?", Date.now() - 1, old.id);
    expect(await redeem(old.code)).toMatchObject(refusal(401, "unauthorized"));
    await stack.api.ok("DELETE", `/v1/tokens/${maker.id}`);
    await expect(signIn(stack.url, orphan.code)).rejects.toThrow("sandplane dashboard");
    await expect(sdk(stack.api).signIns.create({ scopes: ["admin"] })).rejects.toMatchObject({ code: "forbidden" });
  });

  test("cannot approve what its maker asked for, and the admin's can", async () => {
    const { api } = await tenantWithStandIn(stack);
    const { tenantId } = api;
    const asker = await mint(stack.admin, { tenantId, scopes: ["sandboxes", "exec", "tokens", "approvals"] });
    const { path } = await asker.create({ tier: "read_only" });
    const { approvalId } = (await asker.send("POST", `${path}/execs`, { command: "true" })).body.error;
    const through = async (maker) => {
      const { token } = await signIn(stack.url, (await sdk(maker).signIns.create({ tenantId })).code);
      return apiClient(stack.url, token).send("POST", `/v1/approvals/${approvalId}`, { decision: "approve" });
    };
    expect((await sdk(stack.admin).summary({ tenantId })).pendingApprovals).toBe(1);
    expect([(await through(asker)).status, (await through(stack.admin)).status]).toEqual([403, 200]);
  });
});

test("a tenant's working tokens are limited, and its dead ones pruned", async () => {
  const api = await stack.addTenant();
  const add = (name, count, expiresAt, revokedAt) =>
    sql(
      `WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?3)
      INSERT INTO tokens (id, hash, tenant_id, name, scopes, created_at, expires_at, revoked_at)
      SELECT ?2 || n, ?2 || n, ?1, ?2, '["read"]', 0, ?4, ?5 FROM numbers`,
      ...[api.tenantId, name, count, expiresAt, revokedAt],
    );
  const count = async (name) => (await sql("SELECT count(*) AS n FROM tokens WHERE name = ?", name))[0].n;
  await add("ancient", 1, Date.now() - 31 * DAY_MS, null);
  await mint(api);
  expect(await count("ancient")).toBe(0);
  await add("revoked", LIMITS.deadTokens + 5, null, Date.now());
  await add("working", LIMITS.tokens - 4, null, null);
  const create = () => api.send("POST", "/v1/tokens", { name: "racing" });
  expect(tally(await atOnce(4, create))).toEqual({ 201: 2, 429: 2 });
  expect([await count("racing"), await count("revoked")]).toEqual([2, LIMITS.deadTokens]);
  await api.ok("DELETE", "/v1/tokens/working1");
  expect((await create()).status).toBe(201);
  expect((await sdk(stack.admin).signIns.create({ tenantId: api.tenantId })).code).toMatch(/^sps_/);
});

test("CORS is closed but for the listed origins, and for the API alone", async () => {
  const [listed, other] = ["https://ui.example", "https://ui.example.org"];
  const ask = (origin, method = "GET", path = "/v1/self") =>
    stack.api.raw(method, path, { headers: { origin, "access-control-request-headers": "authorization" } });
  const allowed = async (...request) => (await ask(...request)).headers.get("access-control-allow-origin");
  expect([await allowed(listed), await allowed(listed, "OPTIONS")]).toEqual([null, null]);
  await probeOf(stack).withEnv({ CORS_ORIGINS: `*, null,${listed}/` }, async () => {
    const preflight = await ask(listed, "OPTIONS");
    expect([preflight.status, preflight.headers.get("access-control-allow-headers")]).toEqual([204, "authorization"]);
    expect(Object.fromEntries((await ask(listed, "GET", "/v1/sandboxes/none")).headers)).toMatchObject({
      "access-control-allow-origin": listed,
      "access-control-expose-headers": "*",
      vary: "origin",
    });
    for (const request of [[other], [other, "OPTIONS"], ["null"], [listed, "OPTIONS", "/"]])
      expect(await allowed(...request)).toBeNull();
  });
});
