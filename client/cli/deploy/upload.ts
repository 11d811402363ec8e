import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { newSecret } from "../../../protocol/ids.ts";
import { writePrivateJson } from "../../../runners/daemon/identity.ts";
import type { Saved } from "./folder.ts";
import { Wrangler } from "./wrangler.ts";

const SECRETS = { ADMIN_TOKEN: "adminToken", SECRETS_KEY: "secretsKey" } as const;

const Uploaded = z.object({ type: z.literal("deploy"), version_id: z.string(), targets: z.array(z.string()) });

/** The secrets that the Worker lacks: as saved, or else new and added to `saved`. One that it has is never sent. */
export function missingSecrets(saved: Saved, present: string[]): Record<string, string> {
  const missing: Record<string, string> = {};
  for (const [name, key] of Object.entries(SECRETS)) {
    if (present.includes(name)) continue;
    saved[key] ??= newSecret("sp");
    missing[name] = saved[key];
  }
  return missing;
}

/** Code and secrets go in one request, so the Worker never exists without them. Returns where it is served. */
export async function upload(folder: string, secrets: Record<string, string>): Promise<string[]> {
  const [secretsFile, outputFile] = [join(folder, "new-secrets.json"), join(folder, "output.jsonl")];
  writePrivateJson(secretsFile, secrets);
  const flags = Object.keys(secrets).length > 0 ? ["--secrets-file", secretsFile] : [];
  await new Wrangler(folder, { WRANGLER_OUTPUT_FILE_PATH: outputFile })
    .run("deploy", ...flags)
    .finally(() => rmSync(secretsFile));
  const lines = readFileSync(outputFile, "utf8").trim().split("\n");
  const uploaded = lines.map((line) => Uploaded.safeParse(JSON.parse(line)).data).find(Boolean);
  // Wrangler exits with 0 when one of its questions is answered with no.
  if (!uploaded) throw new Error("nothing was deployed");
  return uploaded.targets;
}
