import { test } from "vitest";
import { atOnce } from "../support/fixture.ts";
import { ALLOWED } from "./access-samples.ts";
import { logged, outcomeOf } from "./access-suite.ts";
import { newWorld, stage } from "./access-world.ts";

const RUNS = ["exec.start", "run.create"];

/** The quotas and the locks that bear on a route, by what it does. */
export function testLimits(stack, route) {
  const { action, sample, template } = route;

  /** The quota comes last, so that staging uses none of it. The agent's token is new, and so knows of it. */
  const given = (title, { form = {}, quota, profile, powers }, check) =>
    test(title, async ({ expect }) => {
      const world = await newWorld(stack);
      if (profile) await world.owner.ok("PUT", "/v1/profiles/strict", profile);
      const scene = await stage(world, route, { ...sample, ...form }, profile && { profile: "strict" });
      if (quota) await stack.admin.ok("PATCH", `/v1/tenants/${world.tenantId}`, { quota });
      const agent = await scene.mint(powers);
      const refused = async (code, logAs = action) => {
        await scene.send(agent);
        expect(await logged(stack, agent, logAs)).toEqual([{ outcome: "refused", code }]);
        expect(scene.runner.callsOf("sandbox.start")).toHaveLength(1);
        for (const method of ["exec.start", "sandbox.update"]) expect(scene.runner.callsOf(method)).toEqual([]);
      };
      await check({ expect, scene, send: () => scene.send(agent), refused });
      await scene.runner.drop();
    });

  given("counts once against the tenant's rate", { quota: { requestsPerSecond: 1 } }, async ({ expect, send }) => {
    expect(outcomeOf(await send())).toBe(ALLOWED);
    await expect
      .poll(async () => (await atOnce(2, send)).map(({ status }) => status), { timeout: 10_000 })
      .toContain(429);
  });

  const full = { quota: { sandboxes: 1 } };
  if (["sandbox.create", "sandbox.fork"].includes(action))
    given("keeps to the quota", full, ({ refused }) => refused("quota_exceeded"));

  if (template.includes("{session}")) {
    const form = { params: { session: "new" } };
    given("makes a session only within the quota", { ...full, form }, ({ refused }) =>
      refused("quota_exceeded", "sandbox.create"),
    );
    given("makes a session only with the sandboxes scope", { form, powers: { scopes: [route.scope] } }, ({ refused }) =>
      refused("forbidden", "sandbox.create"),
    );
  }

  if (action === "sandbox.create" || sample.locked) {
    const strict = { form: sample.locked, profile: { locked: ["network"] }, powers: { profiles: ["strict"] } };
    given("cannot change what a profile locks", strict, ({ refused }) => refused("profile_locked"));
  }

  if ([...RUNS, "preview.create"].includes(action)) {
    const profile = { tools: { date: { argv: ["date"] } } };
    given("is refused by a sandbox that runs only its tools", { profile }, ({ refused }) => refused("profile_locked"));
  }

  if (RUNS.includes(action)) {
    given("tells the runner whose quota of execs to keep", { quota: { execs: 3 } }, async ({ expect, scene, send }) => {
      await send();
      expect(scene.runner.calls.flatMap(({ params }) => params?.payer ?? [])).toMatchObject([
        { tenantId: scene.tenantId, execs: { limit: 3 } },
      ]);
    });
  }
}
