import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openExclusive } from "../../../runners/daemon/exclusive.ts";
import { writePrivateJson } from "../../../runners/daemon/identity.ts";
import { writePlane } from "../local/package.ts";
import { warn } from "../print.ts";
import { findDeployed, onlyAccount } from "./account.ts";
import { configure, type Target } from "./config.ts";
import { dryRun } from "./dry-run.ts";
import { folderFor, LOCK, loadSaved, makePrivate, type Saved, savedPath } from "./folder.ts";
import { firstToken, nextSteps, untilServing } from "./settle.ts";
import { missingSecrets, upload } from "./upload.ts";
import { Wrangler } from "./wrangler.ts";

export interface DeployFlags {
  name?: string;
  account?: string;
  /** False to go back to workers.dev. */
  domain?: string | false;
  previewDomain?: string;
  takeDomain?: boolean;
  url?: string;
  base?: string;
  dryRun?: boolean;
}

const DEFAULT_NAME = "sandplane";

/** A folder holds one deployment's secrets, which must never reach another. */
async function identify(folder: string, name: string, flags: DeployFlags, wrangler: Wrangler): Promise<Saved> {
  const saved = loadSaved(folder);
  const accountId =
    flags.account || process.env.CLOUDFLARE_ACCOUNT_ID || saved?.accountId || (await onlyAccount(wrangler));
  if (saved && (saved.name !== name || saved.accountId !== accountId))
    throw new Error(`${folder} is for ${saved.name} in the account ${saved.accountId}: give another --base`);
  return saved ?? { name, accountId };
}

async function deployTo(folder: string, name: string, flags: DeployFlags): Promise<string[]> {
  // Apart, so that a refusal never leaves worker/ with a config that names another Worker.
  const [built, current] = [join(folder, "next"), join(folder, "worker")];
  rmSync(built, { recursive: true, force: true });
  await writePlane(built);
  const wrangler = new Wrangler(built);
  const saved = await identify(folder, name, flags, wrangler);
  const { accountId } = saved;
  configure(built, { name, accountId });
  const deployed = await findDeployed(wrangler, name);
  const before = deployed?.settings;
  const domain = (flags.domain ?? before?.domain) || undefined;
  const target: Target = {
    ...before,
    name,
    accountId,
    domain,
    previewDomain: flags.previewDomain ?? before?.previewDomain,
  };
  configure(built, target);
  if (flags.domain && !flags.takeDomain && !process.stdout.isTTY && flags.domain !== before?.domain)
    throw new Error(`without a terminal, wrangler replaces whatever ${domain} points to, unasked: add --take-domain`);

  const secrets = missingSecrets(saved, deployed?.secrets ?? []);
  writePrivateJson(savedPath(folder), saved);
  for (const secret of Object.keys(secrets)) warn(`setting ${secret}, which is saved in ${savedPath(folder)}`);
  warn(`${deployed ? "updating" : "creating"} ${name} in the account ${accountId}`);
  rmSync(current, { recursive: true, force: true });
  renameSync(built, current);
  const targets = await upload(current, secrets);

  const url = flags.url ?? (domain ? `https://${domain}` : targets.find((each) => each.endsWith(".workers.dev")));
  if (!url) throw new Error("it is deployed, but wrangler named no address: run this command again with --url");
  await untilServing(url);
  const token = await firstToken(url, saved);
  if (token) {
    writePrivateJson(savedPath(folder), { ...saved, token });
    writePrivateJson(join(folder, "credentials.json"), { url, token, adminToken: saved.adminToken });
  }
  return nextSteps(url, folder, target, token !== undefined);
}

/** Returns what to tell the user. */
export async function deploy(flags: DeployFlags): Promise<string[]> {
  const folder = folderFor(flags.name ?? DEFAULT_NAME, flags.base);
  const name = flags.name ?? loadSaved(folder)?.name ?? DEFAULT_NAME;
  if (flags.dryRun)
    return dryRun(folder, { name, domain: flags.domain || undefined, previewDomain: flags.previewDomain });
  makePrivate(folder);
  const lock = openExclusive(join(folder, LOCK), `another "sandplane deploy" is using ${folder}`);
  return deployTo(folder, name, flags).finally(() => lock.close());
}
