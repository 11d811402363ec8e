import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Contender } from "../contender.ts";
import { startService } from "../harness/service.ts";
import { newInstallation, OFFLINE_ENV, sandplane, type Variant } from "./launch.ts";
import { underPolicy } from "./policy.ts";
import { connect, productContender } from "./rest-api.ts";

/** The product as `npm start` runs it. */
export async function startUp(variant: Variant): Promise<Contender> {
  const { name, base, port, runnerEnv } = await newInstallation("up", variant);
  const credentials = join(base, "credentials.json");
  const pid = await startService({
    name,
    argv: sandplane("up", "--base", base, "--port", port),
    env: { ...OFFLINE_ENV, ...runnerEnv },
    isReady: () => existsSync(credentials),
  });
  const saved = JSON.parse(readFileSync(credentials, "utf8")) as Record<"url" | "token" | "adminToken", string>;
  // Only an admin can grant the tier at which the host backend needs no approvals.
  const own = variant.backend === "host" ? saved.adminToken : saved.token;
  const token = variant.policy ? await underPolicy(saved.url, saved.adminToken, own) : own;
  return productContender("Sandplane", pid, connect(saved.url, token), variant);
}
