import { expect, test } from "vitest";
import { ERROR_STATUS } from "../../protocol/errors.ts";
import { callersOf } from "./access-callers.ts";
import { ALLOWED } from "./access-samples.ts";
import { newWorld, REACHED, stage } from "./access-world.ts";

/** For a door whose errors have no code of ours. */
const anyCodeOf = (status) =>
  expect.toBeOneOf(Object.keys(ERROR_STATUS).filter((code) => ERROR_STATUS[code] === status));

export const outcomeOf = ({ status, error }) => (status < 300 || error.message.includes(REACHED) ? ALLOWED : status);

export async function logged(stack, { tenantId, id }, action) {
  const { items } = await stack.admin.ok("GET", `/v1/audit?tenantId=${tenantId}&actor=${id}&action=${action}`);
  return items.filter(({ outcome }) => outcome !== "started").map(({ outcome, code }) => ({ outcome, code }));
}

/** Tries one route, of any front door, as every caller. */
export function testAccess(stack, readRecord, route) {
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
      const outcome = isMiss || status === 409 ? "failed" : "refused";
      const entries = isMiss && kind === "look" ? [] : [{ outcome, code: error.code ?? anyCodeOf(status) }];
      const loggedAs = (status === 401 && route.doorAction) || action;
      await expect.poll(() => logged(stack, clients[at], loggedAs), { message: refused[at].who }).toEqual(entries);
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
        expect(await logged(stack, client, action), who).toHaveLength(kind === "look" ? 0 : 1);
      } else {
        // Another tenant's request is about its own things, whatever comes of it.
        expect(await readRecord(world.tenantId), who).toEqual(before);
        for (const id of [world.tenantId, world.runner.id, world.owner.id]) expect(answer.text, who).not.toContain(id);
      }
      if (who.includes("other")) expect(answer.text, who).not.toContain(scene.sandbox.id);
      if (kind === "change" && !route.repeatable) scene = await stage(world, route, sample);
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
        expect(scene.runner.calls.slice(calls).map(({ method }) => method)).toEqual(form.asksFirst ?? []);
        expect(await logged(stack, agent, action)).toEqual([{ outcome: "refused", code: "approval_required" }]);
        await scene.owner.ok("POST", `/v1/approvals/${error.approvalId}`, { decision: "approve" });
      }
      expect(outcomeOf(await scene.send(agent))).toBe(ALLOWED);
      await scene.runner.drop();
    });
  }
}
