import { afterAll, describe, expect, test } from "vitest";
import { actionOf, kindOf } from "../../src/audit/actions.ts";
import { PROBED_WORKER } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { startStack } from "../support/stack.ts";
import { callersOf } from "./access-callers.ts";
import { ALLOWED, PUBLIC, RUNNER_SAMPLES, SAMPLES } from "./access-samples.ts";
import { newWorld, REACHED, recordReader, stage } from "./access-world.ts";
import { fill, routeTable } from "./routes.ts";

// Started here and not in a hook, because the tests come from its route table.
const stack = await startStack({ runner: false, main: PROBED_WORKER, previewDomain: "localhost" });
afterAll(() => stack.stop());
const table = await routeTable(stack);
const readRecord = await recordReader(stack);

const routes = table
  .filter(({ name, scope }) => scope !== "runner" && SAMPLES[name])
  .map((route) => {
    const endpoint = { method: route.method.toLowerCase(), path: route.template };
    return { ...route, sample: SAMPLES[route.name], action: actionOf(endpoint), kind: kindOf(endpoint) };
  });

const outcomeOf = ({ status, error }) => (status < 300 || error.message.includes(REACHED) ? ALLOWED : status);

async function logged({ tenantId, id }, action) {
  const { items } = await stack.admin.ok("GET", `/v1/audit?tenantId=${tenantId}&actor=${id}&action=${action}`);
  return items.filter(({ outcome }) => outcome !== "started").map(({ outcome, code }) => ({ outcome, code }));
}

describe("the route table", () => {
  test("has all that the Worker serves", async () => {
    const served = (await probeOf(stack).routes()).map((name) => name.replaceAll(/:(\w+)/g, "{$1}"));
    const advice = "make each route with route(), and add it once to `routes` in src/app.ts";
    expect(served.sort(), advice).toEqual([...table.map(({ name }) => name), ...PUBLIC].sort());
  });

  test("has a sample for each route", () => {
    const lacking = table.filter(({ name, scope }) => !(scope === "runner" ? RUNNER_SAMPLES : SAMPLES)[name]);
    expect(lacking, "give each route a valid request in test/plane/access-samples.ts").toEqual([]);
  });

  test("gives each route an audit action of its own", () => {
    const actions = routes.map(({ action }) => action);
    expect(actions, "tell the two apart in src/audit/actions.ts").toEqual([...new Set(actions)]);
  });

  test("lets the read scope change nothing", () => {
    expect(routes.filter(({ scope, method }) => ["read", "any"].includes(scope) && method !== "GET")).toEqual([]);
  });
});

test.for(Object.entries(RUNNER_SAMPLES))("%s takes no API token", async ([name, { params, body }]) => {
  const [method, template] = name.split(" ");
  for (const client of [stack.admin, stack.api])
    expect((await client.send(method, fill(template, params), body)).status).toBe(401);
});

describe.concurrent.for(routes.map((route) => [route.name, route]))("%s", ([, route]) => {
  const { sample, action, kind, scope } = route;
  const callers = callersOf(stack, route);

  test("refuses whom it should, with no effect, and says so in the audit log", async ({ expect }) => {
    const scene = await stage(await newWorld(stack), route, sample);
    const refused = callers.filter(({ wanted }) => typeof wanted === "number");
    const clients = await Promise.all(refused.map(({ make }) => make(scene)));
    const state = async () => [
      scene.runner.calls.length,
      await readRecord(scene.tenantId, scene.stranger.tenantId, scene.unique),
    ];
    const before = await state();
    const answers = await Promise.all(clients.map(scene.send));
    expect(answers.map((answer, at) => [refused[at].who, outcomeOf(answer)])).toEqual(
      refused.map(({ who, wanted }) => [who, wanted]),
    );
    expect(await state()).toEqual(before);
    for (const [at, { status, error }] of answers.entries()) {
      if (!clients[at].id) continue;
      const isMiss = status === 404 && kind !== "change";
      const entries = isMiss && kind === "look" ? [] : [{ outcome: isMiss ? "failed" : "refused", code: error.code }];
      await expect.poll(() => logged(clients[at], action), { message: refused[at].who }).toEqual(entries);
    }
    await scene.runner.drop();
  });

  test("serves whom it should, and shows them nothing that is not theirs", async ({ expect }) => {
    const world = await newWorld(stack);
    let scene = await stage(world, route, sample);
    for (const { who, wanted, make } of callers.filter((caller) => typeof caller.wanted !== "number")) {
      const client = await make(scene);
      const before = wanted ? undefined : await readRecord(world.tenantId);
      const answer = await scene.send(client);
      if (wanted) {
        expect(outcomeOf(answer), `${who}: ${answer.text}`).toBe(ALLOWED);
        expect(await logged(client, action), who).toHaveLength(kind === "look" ? 0 : 1);
      } else {
        // Another tenant's request is about its own things, whatever comes of it.
        expect(await readRecord(world.tenantId), who).toEqual(before);
        for (const id of [world.tenantId, world.runner.id, world.owner.id]) expect(answer.text, who).not.toContain(id);
      }
      if (who.includes("other")) expect(answer.text, who).not.toContain(scene.sandbox.id);
      if (kind === "change") scene = await stage(world, route, sample);
    }
    await world.runner.drop();
  });

  if (scope !== "exec" && scope !== "write") return;
  for (const [index, form] of [sample, ...(sample.variants ?? []).map((each) => ({ ...sample, ...each }))].entries()) {
    const what = form.ungated
      ? `needs no approval, for ${form.ungated}`
      : "waits for approval, and the runner hears nothing";
    test(`on a read_only sandbox${index ? `, in form ${index + 1},` : ""} ${what}`, async ({ expect }) => {
      const scene = await stage(await newWorld(stack), route, form, { tier: "read_only" });
      const [agent, calls] = [await scene.mint(), scene.runner.calls.length];
      if (!form.ungated) {
        const { error } = await scene.send(agent);
        expect(error?.code, "call gate() first, or give its sample an `ungated` reason").toBe("approval_required");
        expect(scene.runner.calls).toHaveLength(calls);
        expect(await logged(agent, action)).toEqual([{ outcome: "refused", code: "approval_required" }]);
        await scene.owner.ok("POST", `/v1/approvals/${error.approvalId}`, { decision: "approve" });
      }
      expect(outcomeOf(await scene.send(agent))).toBe(ALLOWED);
      await scene.runner.drop();
    });
  }
});
