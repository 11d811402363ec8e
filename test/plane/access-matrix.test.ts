import { afterAll, describe, expect, test } from "vitest";
import { actionOf, kindOf } from "../../src/audit/actions.ts";
import { doorRoutes } from "../../src/compat/routes.ts";
import { PROBED_WORKER } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { startStack } from "../support/stack.ts";
import { PUBLIC, RUNNER_SAMPLES, SAMPLES } from "./access-samples.ts";
import { testAccess } from "./access-suite.ts";
import { recordReader } from "./access-world.ts";
import { fill, nameOf, routeTable } from "./routes.ts";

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

describe("the route table", () => {
  test("has all that the Worker serves", async () => {
    const served = (await probeOf(stack).routes()).map((name) => name.replaceAll(/:(\w+)/g, "{$1}"));
    const advice = "make each route with route(), and add it once to `routes` in src/app.ts";
    // door-matrix.test.ts tries these.
    const doors = doorRoutes.map(nameOf);
    expect(served.sort(), advice).toEqual([...table.map(({ name }) => name), ...doors, ...PUBLIC].sort());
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

describe.concurrent.for(routes.map((route) => [route.name, route]))("%s", ([, route]) =>
  testAccess(stack, readRecord, route),
);
