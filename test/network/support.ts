import { afterAll, beforeAll, describe } from "vitest";
import { sandboxWithFiles } from "../files/files.ts";
import { NO_WORLD, startWorld, type World } from "../support/netns.ts";
import { type Stack, startStack } from "../support/stack.ts";

/** A sandbox's denials in the audit log. */
export async function denialEntries({ admin }, { id }, tenantId = "") {
  const query = new URLSearchParams({ action: "network.deny", sandboxId: id, limit: "200" });
  if (tenantId) query.set("tenantId", tenantId);
  return (await admin.ok("GET", `/v1/audit?${query}`)).items;
}

/** Each as `HOST:PORT`, or the host alone for a look-up. */
export const targetsOf = (entries) =>
  entries.map(({ target, details }) => (details.port ? `${target}:${details.port}` : target));

/** A suite with one runner in a world. `site` is filled in before the first test. */
export function describeWorld(name: string, env: Record<string, string>, suite: (site) => void) {
  describe(NO_WORLD ? `${name} (skipped: ${NO_WORLD})` : name, { skip: Boolean(NO_WORLD) }, () => {
    const site = {} as { world: World; stack: Stack };
    beforeAll(async () => {
      site.world = await startWorld();
      site.stack = await startStack({ runner: false });
      const { api, url, addRunner } = site.stack;
      Object.assign(site, {
        api,
        runner: await addRunner(await site.world.runner(url, { env })),
        async create(network, settings = {}) {
          const box = await sandboxWithFiles(api, { network, ...settings });
          return {
            ...box,
            get: (target: string) => box.sh(`curl -sS '${target}' 2>&1; true`),
            python: (script: string) => box.exec("python3", { stdin: script }).then((it) => it.stdout + it.stderr),
            setNetwork: (to) => api.ok("PATCH", box.path, { network: to }),
            denialEntries: () => denialEntries(site.stack, box),
            denials: () => denialEntries(site.stack, box).then(targetsOf),
          };
        },
      });
    });
    afterAll(async () => {
      await site.stack?.stop();
      site.world?.stop();
    });
    suite(site);
  });
}
