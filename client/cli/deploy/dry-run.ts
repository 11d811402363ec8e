import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writePlane } from "../local/package.ts";
import { bucketOf, configure, type Target } from "./config.ts";
import { savedPath } from "./folder.ts";
import { Wrangler } from "./wrangler.ts";

/** Has wrangler check the build, and returns the plan. It asks Cloudflare nothing, and leaves the folder alone. */
export async function dryRun(folder: string, target: Target): Promise<string[]> {
  const scratch = mkdtempSync(join(tmpdir(), "sandplane-deploy-"));
  try {
    await writePlane(scratch);
    configure(scratch, target);
    await new Wrangler(scratch).run("deploy", "--dry-run");
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  const { name, domain, previewDomain } = target;
  const steps = [
    `look for a Worker named ${name}, and keep its secrets, database, bucket and any domain that you did not give`,
    `generate ADMIN_TOKEN and SECRETS_KEY if it lacks them, and save them in ${savedPath(folder)}`,
    `create the D1 database ${name} and the R2 bucket ${bucketOf(target)} if they are missing`,
    `upload the Worker and the dashboard, and serve them at https://${domain ?? `${name}.SUBDOMAIN.workers.dev`}`,
    ...(previewDomain ? [`route *.${previewDomain} to it, for previews`] : []),
    "have it apply its migrations, and make a first token",
  ];
  return ["", "Nothing was changed. A deploy would:", ...steps.map((step, at) => `  ${at + 1}. ${step}`)];
}
