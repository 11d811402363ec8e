import { afterAll, describe, expect, test } from "vitest";
import { actionOf, kindOf } from "../../src/audit/actions.ts";
import { TOOLS } from "../../src/compat/mcp/tools/index.ts";
import { doorRoutes } from "../../src/compat/routes.ts";
import { mcpOverHttp } from "../doors/support.ts";
import { PROBED_WORKER } from "../support/fixture.ts";
import { startStack } from "../support/stack.ts";
import { testAccess } from "./access-suite.ts";
import { recordReader } from "./access-world.ts";
import { doorsOf, mcpTool } from "./door-clients.ts";
import { testLimits } from "./door-limits.ts";
import { DOOR_SAMPLES } from "./door-samples.ts";
import { fill, nameOf, routeTable } from "./routes.ts";

const stack = await startStack({ runner: false, main: PROBED_WORKER, previewDomain: "localhost" });
afterAll(() => stack.stop());
const [readRecord, doors] = [await recordReader(stack), doorsOf(stack)];

const served = doorRoutes.map((route) => {
  const [name, template] = [nameOf(route), route.path];
  const inSandbox = Boolean(DOOR_SAMPLES[name]?.pass) || /\{(id|session)\}/.test(template);
  return { ...route, name, method: route.method.toUpperCase(), template, inSandbox, through: doors[route.door] };
});
const tools = TOOLS.map((tool) => {
  // A dead token is turned away before the body, which names the tool, is read.
  const door = { method: "POST", template: "/mcp", doorAction: "mcp.request", through: mcpTool(tool) };
  return { ...tool, ...door, name: `tool ${tool.name}` };
});
const isUnsupported = ({ action }) => action === "e2b.unsupported";
const all = [...served.filter((route) => !isUnsupported(route)), ...tools];
const routes = all
  .filter(({ name }) => DOOR_SAMPLES[name])
  .map((each) => ({ ...each, sample: DOOR_SAMPLES[each.name], repeatable: !/delete|pause|resume/.test(each.action) }));

describe("the front doors", () => {
  test("have a sample for each route and each tool", async () => {
    const advice = "give each a valid request in test/plane/door-samples.ts";
    expect(all.map(({ name }) => name).sort(), advice).toEqual(Object.keys(DOOR_SAMPLES).sort());
    const listed = await (await mcpOverHttp(stack)).client.listTools();
    expect(listed.tools.map(({ name }) => `tool ${name}`)).toEqual(tools.map(({ name }) => name));
  });

  test("ask for the scope of the native route that does the same, and are logged as it is", async () => {
    const native = (await routeTable(stack)).map(({ method, template: path, scope }) => {
      const endpoint = { method: method.toLowerCase(), path };
      return `${actionOf(endpoint)} ${kindOf(endpoint)} ${scope}`;
    });
    const differing = routes.filter(({ action, kind, scope }) => !native.includes(`${action} ${kind} ${scope}`));
    const excused = routes.filter(({ sample }) => sample.unlike);
    expect(differing.map(({ name }) => name)).toEqual(excused.map(({ name }) => name));
  });

  test("say what is not supported, and only to a token", async () => {
    for (const { name, method, template, through } of served.filter(isUnsupported)) {
      const request = { method, path: fill(template), sample: {} };
      expect((await through({ url: stack.url }, request)).status, name).toBe(401);
      expect(await through(stack, request), name).toMatchObject({
        status: 400,
        text: expect.stringContaining("not supported"),
      });
    }
  });
});

describe.concurrent.for(routes.map((route) => [route.name, route]))("%s", ([, route]) => {
  testAccess(stack, readRecord, route);
  testLimits(stack, route);
});
