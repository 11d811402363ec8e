import { createHash } from "node:crypto";
import { describe, test, vi } from "vitest";
import { Channel } from "../../protocol/call.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { mint } from "../policy/support.ts";
import { apiClient } from "../support/api.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { followEvents, followRaw } from "../support/followers.ts";
import { probeOf } from "../support/probe.ts";
import { never, tenantWithStandIn } from "../support/stand-in.ts";
import { apiRoutes } from "./routes.ts";

vi.setConfig({ maxConcurrency: 20 });
const stack = useStack();
const probe = probeOf(stack);
const UNAUTHORIZED = refusal(401, "unauthorized");
const SCOPES = ["read", "sandboxes", "exec", "write", "tokens", "approvals", "manage"];

const list = (api) => api.send("GET", "/v1/sandboxes");

describe.concurrent("tokens", () => {
  test("every route refuses a missing or unknown token", async ({ expect }) => {
    for (const { method, path } of await apiRoutes(stack)) {
      const response = await fetch(stack.url + path, { method });
      expect([path, response.status, response.headers.get("www-authenticate")]).toEqual([path, 401, "Bearer"]);
      expect(await apiClient(stack.url, "sp_unknown").send(method, path), path).toMatchObject(UNAUTHORIZED);
    }
  });

  test("a token is shown once and stored as its hash", async ({ expect }) => {
    const tenant = await stack.addTenant();
    const { id, token, scopes } = await mint(tenant);
    expect(scopes).toEqual(SCOPES.slice(0, 5));
    const [row] = await probe.sql("SELECT * FROM tokens WHERE id = ?", id);
    expect(row.hash).toBe(createHash("sha256").update(token).digest("hex"));
    const listed = JSON.stringify(await tenant.ok("GET", "/v1/tokens"));
    expect(JSON.stringify(row) + listed).not.toContain(token);
    expect(listed).not.toContain(row.hash);
    expect(await list(apiClient(stack.url, row.hash))).toMatchObject(UNAUTHORIZED);
  });

  test("a token expires on time, whatever its lease, and takes its children along", async ({ expect }) => {
    const parent = await mint(stack.api, { expiresInMs: 4000 });
    const child = await mint(parent);
    expect((await list(child)).status).toBe(200);
    await expect.poll(Date.now).toBeGreaterThan(Date.parse(parent.expiresAt));
    expect([await list(parent), await list(child)]).toMatchObject([UNAUTHORIZED, UNAUTHORIZED]);
  });

  test("a token cannot make or revoke a stronger one", async ({ expect }) => {
    const [tenant, other] = [await stack.addTenant(), await stack.addTenant()];
    const weak = await mint(tenant, { scopes: ["tokens", "read"], expiresInMs: 600_000 });
    const ask = (fields) => weak.send("POST", "/v1/tokens", { name: "stronger", ...fields });
    for (const fields of [{ scopes: ["exec"] }, { scopes: ["read", "admin"] }, { expiresInMs: 700_000 }]) {
      expect(await ask(fields)).toMatchObject(refusal(403, "forbidden"));
    }
    expect(await ask({ tenantId: other.tenantId })).toMatchObject(refusal(404, "not_found"));
    expect((await ask({})).body).toMatchObject({ scopes: ["read", "tokens"], expiresAt: weak.expiresAt });
    expect(await weak.send("DELETE", `/v1/tokens/${(await mint(tenant)).id}`)).toMatchObject(refusal(403, "forbidden"));
  });

  test("revoking a token revokes all that descend from it, and no other", async ({ expect }) => {
    const [parent, sibling] = [await mint(stack.api), await mint(stack.api)];
    const grandchild = await mint(await mint(parent));
    expect((await list(grandchild)).status).toBe(200);
    for (const _ of [1, 2]) await stack.api.ok("DELETE", `/v1/tokens/${parent.id}`);
    const answers = await Promise.all([parent, grandchild, sibling].map(list));
    expect(answers).toMatchObject([UNAUTHORIZED, UNAUTHORIZED, { status: 200 }]);
  });

  const revokeInD1 = (id) => probe.sql("UPDATE tokens SET revoked_at = 1 WHERE id = ?", id);

  test("a token made on the lease of a revoked one is dead too", async ({ expect }) => {
    const parent = await mint(stack.api);
    await list(parent);
    await revokeInD1(parent.id);
    const { body } = await parent.send("POST", "/v1/tokens", { name: "late" });
    expect(await list(apiClient(stack.url, body.token))).toMatchObject(UNAUTHORIZED);
  });

  test.for([
    ["through the API", (id) => stack.admin.ok("DELETE", `/v1/tokens/${id}`)],
    ["by another isolate", revokeInD1],
  ])("a token revoked %s loses its streams and waits within the lease", async ([, revoke], { expect }) => {
    const { api: owner, runner } = await tenantWithStandIn(stack);
    const { path } = await owner.create();
    for (const method of ["sandbox.start", "sandbox.stop", "exec.start", "exec.get", "exec.stdin", "exec.kill"]) {
      runner.methods[method] = never;
    }
    runner.methods["exec.read"] = (_, call) => call.send(Channel.data, Uint8Array.of(1)).then(never);
    const [api, exec] = [await mint(owner), `${path}/execs/one`];
    const streams = [await followRaw(api, exec), await followEvents(api, exec)];
    const waits = [
      api.send("POST", "/v1/sandboxes"),
      api.send("POST", `${path}/stop`),
      api.send("POST", `${path}/execs`, { command: "true" }),
      api.send("GET", `${exec}?wait=true`),
      api.send("POST", `${exec}/stdin`, Buffer.from("x")),
      api.send("POST", `${exec}/kill`),
    ];
    await expect.poll(() => runner.calls).toHaveLength(1 + streams.length + waits.length);

    await revoke(api.id);
    const since = Date.now();
    expect(await Promise.all(streams.map(({ done }) => done))).toEqual(["cut", "cut"]);
    expect(await Promise.all(waits)).toMatchObject(waits.map(() => UNAUTHORIZED));
    expect(Date.now() - since).toBeLessThan(LIMITS.leaseMs + 3000);
    expect(await list(api)).toMatchObject(UNAUTHORIZED);
    const streamed = [...runner.callsOf("exec.read"), ...runner.callsOf("exec.stdin")];
    await expect.poll(() => streamed.map(({ call }) => call.closed)).toEqual([true, true, true]);
  });
});

describe.concurrent("tenants", () => {
  test("another tenant's tokens, runners and quota cannot be seen or touched", async ({ expect }) => {
    const { api, runner } = await tenantWithStandIn(stack);
    const token = await mint(api);
    const stranger = await mint(stack.admin, { tenantId: (await stack.addTenant()).tenantId, scopes: SCOPES });
    for (const request of [
      ["GET", `/v1/tenants/${api.tenantId}`],
      ["GET", `/v1/tokens?tenantId=${api.tenantId}`],
      ["DELETE", `/v1/tokens/${token.id}`],
      ["GET", `/v1/runners/${runner.id}`],
      ["DELETE", `/v1/runners/${runner.id}`],
      ["POST", "/v1/runners", { name: "planted", tenantId: api.tenantId }],
    ]) {
      expect(await stranger.send(...request), request[1]).toMatchObject(refusal(404, "not_found"));
    }
    expect((await stranger.ok("GET", "/v1/runners")).items).toEqual([]);
    expect((await stranger.ok("GET", "/v1/tokens")).items.map(({ id }) => id)).not.toContain(token.id);
  });

  test("a tenant's name is taken once", async ({ expect }) => {
    const create = () => stack.admin.send("POST", "/v1/tenants", { name: "once" });
    expect([await create(), await create()]).toMatchObject([{ status: 201 }, refusal(409, "conflict")]);
  });
});
