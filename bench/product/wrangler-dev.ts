import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { NewToken } from "../../protocol/api/access.ts";
import type { Page } from "../../protocol/api/common.ts";
import type { NewRunner, Runner } from "../../protocol/api/runners.ts";
import type { Contender } from "../contender.ts";
import { freePort, LOOPBACK, startService } from "../harness/service.ts";
import { newInstallation, OFFLINE_ENV, sandplane, type Variant } from "./launch.ts";
import { connect, productContender } from "./rest-api.ts";

/** The Worker under `wrangler dev`, with a runner joined by hand. */
export async function startWranglerDev(variant: Variant): Promise<Contender> {
  const { name, base, port, runnerEnv } = await newInstallation("wrangler", variant);
  const url = `http://${LOOPBACK}:${port}`;
  const adminToken = randomBytes(24).toString("hex");
  const envFile = join(base, "worker.env");
  writeFileSync(envFile, `ADMIN_TOKEN=${adminToken}\n`, { mode: 0o600 });
  const admin = connect(url, adminToken);
  const runners = async (): Promise<Runner[]> => (await admin.json<Page<Runner>>("GET", "/v1/runners")).items;

  await startService({
    name,
    argv: [
      process.execPath,
      "node_modules/wrangler/bin/wrangler.js",
      "dev",
      ...["--ip", LOOPBACK, "--port", port, "--inspector-port", String(await freePort())],
      ...["--persist-to", join(base, "state"), "--env-file", envFile],
    ],
    env: { ...OFFLINE_ENV, WRANGLER_LOG_PATH: join(base, "logs"), WRANGLER_REGISTRY_PATH: join(base, "registry") },
    isReady: async () => Array.isArray(await runners()),
  });

  const joining = await admin.json<NewRunner>("POST", "/v1/runners", { name: "bench" });
  const pid = await startService({
    name: `${name}-runner`,
    argv: sandplane("runner", "--url", url, "--base", join(base, "runner")),
    env: { ...runnerEnv, SANDPLANE_TOKEN: joining.token },
    isReady: async () => (await runners()).some(({ state }) => state === "online"),
  });

  // An ordinary token, so that requests pay for the same check as a user's.
  const { token } = await admin.json<NewToken>("POST", "/v1/tokens", { name: "bench" });
  return productContender("Sandplane under wrangler dev", pid, connect(url, token), variant);
}
