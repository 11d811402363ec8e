import { describe, test } from "vitest";
import { SandplaneError } from "../../protocol/errors.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn, decline, OFFERS } from "../support/stand-in.ts";
import { mint, team } from "./support.ts";

const stack = useStack();
const probe = probeOf(stack);
const GATED = refusal(403, "approval_required");

async function teamWithStandIn(options = {}) {
  const people = await team(stack);
  return { ...people, runner: await addStandIn(stack, { tenantId: people.agent.tenantId, ...options }) };
}

describe.concurrent("there is no way round", () => {
  test("the host's tier, by an exec sent while the start can still move there", async ({ expect }) => {
    const [held, offers] = [Promise.withResolvers(), { ...OFFERS, features: ["offline", "network"] }];
    const methods = { "sandbox.start": () => held.promise.then(decline) };
    const { agent, runner } = await teamWithStandIn({ methods, claims: { offers } });
    const claims = { isolation: "host", offers: { ...offers, backend: "host" } };
    const host = await addStandIn(stack, { tenantId: agent.tenantId, claims });
    const box = await agent.create({ isolation: ["bubblewrap", "host"], network: "on", wait: false });
    const exec = agent.send("POST", `${box.path}/execs`, { command: "true" });
    await expect.poll(() => runner.callsOf("sandbox.start")).toHaveLength(2);
    held.resolve();
    expect([await exec, await box.get()]).toMatchObject([GATED, { isolation: "host", tier: "read_only" }]);
    expect(host.callsOf("exec.start")).toEqual([]);
  });

  test("an approval's expiry, by using it on an exec that fails to start", async ({ expect }) => {
    const paused = () => Promise.reject(new SandplaneError("sandbox_paused", "it is paused"));
    const { agent, decide, runner } = await teamWithStandIn({ methods: { "exec.start": paused } });
    const box = await agent.create({ tier: "read_only" });
    const exec = () => agent.send("POST", `${box.path}/execs`, { id: "kept", command: "true" });
    const { id } = await decide(await exec(), "approve");
    expect((await exec()).body.error.code).toBe("sandbox_paused");
    delete runner.methods["exec.start"];
    await probe.sql("UPDATE approvals SET expires_at = ? WHERE id = ?", Date.now() - 1, id);
    expect(await exec()).toMatchObject(GATED);
  });

  test("the end that a forward was approved with, which may be past the approval's expiry", async ({ expect }) => {
    const { agent, decide } = await teamWithStandIn();
    const [box, until] = [await agent.create({ tier: "read_only" }), Date.now() + 600_000];
    const forward = (end) => agent.send("GET", `${box.path}/ports/3000/forward?until=${end}`);
    const { id } = await decide(await forward(until), "approve");
    expect((await forward(until)).status).toBe(204);
    await probe.sql("UPDATE approvals SET expires_at = ? WHERE id = ?", Date.now() - 1, id);
    expect([await forward(until), await forward(until + 1)]).toMatchObject([{ status: 204 }, GATED]);
  });

  test("a read_only token, by opening the network for what already runs", async ({ expect }) => {
    const claims = { offers: { ...OFFERS, features: ["offline", "network"] } };
    const { agent } = await teamWithStandIn({ claims });
    const [box, reader] = [await agent.create(), await mint(agent, { maxTier: "read_only" })];
    const refused = refusal(403, "forbidden", { field: "network" });
    expect(await reader.send("PATCH", box.path, { network: "on" })).toMatchObject(refused);
    expect(await agent.ok("PATCH", box.path, { network: "on" })).toMatchObject({ network: "on" });
  });

  test("a mount's approval, by naming a sandbox whose time has just run out", async ({ expect }) => {
    const { agent, decide } = await team(stack);
    const { tenantId } = agent;
    const offers = {
      ...OFFERS,
      features: ["offline", "mounts"],
      mountRoots: [{ tenantId, path: "/data", mode: "rw" }],
    };
    await addStandIn(stack, { tenantId, claims: { offers } });
    const mounts = [{ path: "/data", target: "data", mode: "rw" }];
    const create = () => agent.send("POST", "/v1/sandboxes", { name: "box", mounts, ttlMs: 600_000 });
    await decide(await create(), "approve");
    const { id } = (await create()).body;
    expect(await create()).toMatchObject({ status: 200, body: { id } });
    await probe.sql("UPDATE sandboxes SET expires_at = ? WHERE id = ?", Date.now() - 1, id);
    expect(await create()).toMatchObject(GATED);
  });

  test("a token's profiles, by the snapshot of a sandbox that it cannot see", async ({ expect }) => {
    const methods = { "sandbox.snapshot": () => ({ done: true, value: { bytes: 0, sha256: "0".repeat(64) } }) };
    const { agent, boss } = await teamWithStandIn({ methods });
    await boss.ok("PUT", "/v1/profiles/own", {});
    const limited = await mint(agent, { profiles: ["own"] });
    const snapshotBy = async (api) => (await api.ok("POST", `${(await api.create()).path}/snapshots`)).id;
    const [hidden, own] = [await snapshotBy(agent), await snapshotBy(limited)];
    expect((await limited.send("POST", "/v1/sandboxes", { snapshot: hidden })).status).toBe(404);
    expect((await limited.send("POST", "/v1/sandboxes", { snapshot: own })).status).toBe(201);
    expect((await limited.ok("GET", "/v1/snapshots")).items).toMatchObject([{ id: own }]);
  });

  test("a profile's tools, by a root filesystem in which they could be replaced", async ({ expect }) => {
    const { agent, boss } = await teamWithStandIn();
    await boss.ok("PUT", "/v1/profiles/own", { tools: { list: { argv: ["ls"] } } });
    expect(await agent.send("POST", "/v1/sandboxes", { profile: "own", readOnlyRoot: false })).toMatchObject(
      refusal(403, "profile_locked", { field: "readOnlyRoot" }),
    );
  });
});
