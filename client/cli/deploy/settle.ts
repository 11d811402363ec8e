// What follows an upload.
import { sleep } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { shellQuote } from "../../../protocol/shell.ts";
import { Sandplane } from "../../sdk/index.ts";
import { contact } from "../doctor/contact.ts";
import { warn } from "../print.ts";
import { isAccepted, workingToken } from "../working-token.ts";
import type { Target } from "./config.ts";
import { type Saved, savedPath } from "./folder.ts";

/** A new host needs its DNS record and its certificate. */
const READY_MS = 5 * 60_000;
const POLL_MS = 3000;

/** The first request also migrates D1. */
export async function untilServing(url: string): Promise<void> {
  const deadline = Date.now() + READY_MS;
  for (let told = false; ; told = true) {
    const answer = await contact(url, AbortSignal.timeout(30_000)).catch((error) => ({
      code: "",
      message: messageOf(error),
    }));
    if (answer.code === "unauthorized" && !answer.message.includes("ADMIN_TOKEN")) return;
    if (Date.now() > deadline)
      throw new Error(`it is deployed, but ${url} is not serving: ${answer.message}\nrun this command again to finish`);
    if (!told) warn(`waiting for ${url}: ${answer.message}`);
    await sleep(POLL_MS);
  }
}

/** A token for daily use, or undefined if this machine does not have the Worker's admin token. */
export async function firstToken(url: string, { adminToken, token }: Saved): Promise<string | undefined> {
  if (!adminToken || !(await isAccepted(url, adminToken))) return undefined;
  return workingToken(new Sandplane({ url, token: adminToken }), token, "first");
}

export function nextSteps(url: string, folder: string, { previewDomain }: Target, hasTokens: boolean): string[] {
  const at = hasTokens ? ` --base ${shellQuote(folder)}` : "";
  return [
    "",
    `Sandplane is deployed at ${url}, with its dashboard.`,
    hasTokens
      ? `Its secrets are in ${savedPath(folder)}. Back that file up: Cloudflare never shows them again.`
      : "Its secrets were kept, and this machine does not have them. For the commands below, set SANDPLANE_URL to that\naddress and SANDPLANE_TOKEN to the adminToken in the secrets.json of the first deploy.",
    "",
    ...(previewDomain ? [`Previews need a proxied DNS record for *.${previewDomain}, such as AAAA 100::`] : []),
    "To attach a Linux host, make a join token and run the command that this prints there:",
    `  npx sandplane runners create${at} my-host`,
    "Then check the deployment, and try it:",
    `  npx sandplane doctor --url ${url}${at}`,
    `  npx sandplane run${at} -- uname -a`,
  ];
}
