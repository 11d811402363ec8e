import { refusal } from "../support/fixture.ts";

/** A create that needs each feature. */
export const NEEDING = {
  root: { profile: "workstation", network: "off" },
  writableRoot: { readOnlyRoot: false },
  readOnlyWorkspace: { profile: "offline_readonly", network: "off" },
};

/** What is expected decides which tests run, so the runner is held to it. */
export function offers(it, { isolation, enforcement, features }) {
  it("advertises the isolation, enforcement and features that are expected of it", async ({ site, expect }) => {
    const { items } = await site.stack.admin.ok("GET", "/v1/runners");
    // The log says why it falls short.
    const log = site.runner?.log;
    expect(items, log).toMatchObject([{ state: "online", isolation, enforcement }]);
    const network = { host: ["network"], e2b: ["offline", "network"] }[isolation] ?? [
      "offline",
      "network",
      "networkRules",
    ];
    expect(items[0].offers.features.toSorted(), log).toEqual([...features, ...network].toSorted());
  });
}

/** A feature's tests where it is expected, and otherwise the test of its refusal. */
export function ifOffered(it, { features }, feature, define) {
  if (features.includes(feature)) return define(it);
  it(`refuses a sandbox that needs ${feature}`, async ({ tryCreate, source, expect }) => {
    const needing = { ...NEEDING, mounts: { mounts: [{ path: source, target: "data" }] } };
    expect(await tryCreate(needing[feature])).toMatchObject(refusal(503, "no_runner"));
  });
}
