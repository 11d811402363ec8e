import { sandboxWithFiles } from "../files/files.ts";
import { denialEntries, targetsOf } from "../network/support.ts";
import { ADDRESSES, NO_WORLD, startWorld } from "../support/netns.ts";

/** On a second runner like the first, which lives in a world of its own and serves one tenant. */
export function network(it, { isolation }) {
  it("keeps the same network rules as every backend", async ({ site, expect, skip, onTestFinished }) => {
    if (NO_WORLD || !site.runnerOptions) skip(NO_WORLD || "the runner is not one that the tests can start again");
    const { stack } = site;
    const world = await startWorld();
    onTestFinished(() => world.stop());
    const greet = (request, response) => response.end(`${request.headers.host}\n`);
    await world.serve(["a.example.com", "b.example.com"], ADDRESSES.public, greet);
    await world.serve(["inner.example.com"], ADDRESSES.private, greet);
    const api = await stack.addTenant();
    const runnerLabels = { world: "yes" };
    const register = { tenantId: api.tenantId, labels: runnerLabels };
    const env = { ...site.runnerOptions.env, SANDPLANE__POOL__SIZE: "0" };
    await stack.addRunner(await world.runner(stack.url, { ...site.runnerOptions, env, register }));
    const box = await sandboxWithFiles(api, { ...site.settings, runnerLabels, network: { allow: ["a.example.com"] } });
    const get = (url) => box.sh(`curl -sS ${url}`);

    expect(await get("https://a.example.com")).toBe("a.example.com\n");
    expect(await get("http://a.example.com")).toBe("a.example.com\n");
    expect(await get("https://b.example.com")).toContain("network.allow does not list that host");
    expect(await get(`http://${ADDRESSES.public}`)).toContain("network.allow does not list that host");
    expect(world.queries.filter(({ name }) => name !== "a.example.com")).toEqual([]);
    await expect.poll(() => denialEntries(stack, box, api.tenantId).then(targetsOf)).toContain("b.example.com:443");
    // Only gVisor has to ask programs to use a proxy.
    expect(await box.sh("printenv https_proxy | wc -l")).toBe(isolation === "gvisor" ? "1\n" : "0\n");

    await api.ok("PATCH", box.path, { network: "on" });
    expect(await get("https://b.example.com")).toBe("b.example.com\n");
    expect(await get(`'http://[${ADDRESSES.private6}]'`)).toContain("private, special or the runner's own");
    expect(await get("http://inner.example.com")).toContain("private, special or the runner's own");
    await box.delete();
  });
}
