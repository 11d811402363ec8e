import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { normalizeUrl } from "../../sdk/settings.ts";
import { defaultBase } from "../base.ts";
import { credentialsFor } from "../connect.ts";
import { deploymentsFolder } from "../deploy/folder.ts";
import { signalCode } from "../exit.ts";
import { printJson, visible, write } from "../print.ts";
import { shutdownSignal } from "../shutdown.ts";
import { examine, type Outcome } from "./examine.ts";

export interface RemoteFlags {
  url: string;
  base: string | undefined;
  idle: number | undefined;
  json: boolean | undefined;
}

/** An object hibernates after 10 s with no event. */
const IDLE_MS = 15_000;
const LONGEST_IDLE_MS = 3_600_000;

/** Unless a folder is named, a token goes only to the address that it was saved or set for. */
function tokenFor(url: string, base: string | undefined): string {
  if (base) return credentialsFor(base, "adminToken").token;
  const { SANDPLANE_URL: meant, SANDPLANE_TOKEN: token } = process.env;
  if (token && normalizeUrl(meant || url) === url) return token.trim();
  const deployed = existsSync(deploymentsFolder()) ? readdirSync(deploymentsFolder()) : [];
  const saved = [defaultBase(), ...deployed.map((name) => join(deploymentsFolder(), name))]
    .filter((folder) => existsSync(join(folder, "credentials.json")))
    .map((folder) => credentialsFor(folder, "adminToken"));
  return saved.find((each) => normalizeUrl(each.url) === url)?.token ?? "";
}

function show({ name, status, detail, fix }: Outcome): string {
  return `${status.padEnd(8)} ${name.padEnd(13)} ${visible(detail)}\n${fix ? `${" ".repeat(23)}Fix: ${visible(fix)}\n` : ""}`;
}

/** Returns the exit code. */
export async function checkDeployment({ base, idle = IDLE_MS, json, ...flags }: RemoteFlags): Promise<number> {
  if (idle > LONGEST_IDLE_MS) throw new Error("--idle can be at most 1h");
  const [url, signal] = [normalizeUrl(flags.url), shutdownSignal()];
  const checks: Outcome[] = [];
  for await (const outcome of examine({ url, token: tokenFor(url, base), idleMs: idle, signal })) {
    checks.push(outcome);
    if (!json) await write("stdout", show(outcome));
  }
  const healthy = !signal.aborted && checks.every(({ status }) => status !== "failed");
  if (json) await printJson({ url, healthy, checks });
  return signal.aborted ? signalCode(signal.reason) : Number(!healthy);
}
