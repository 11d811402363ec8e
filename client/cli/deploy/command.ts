import { type Command, InvalidArgumentError } from "commander";
import { normalizeUrl } from "../../sdk/settings.ts";
import { write } from "../print.ts";
import type { DeployFlags } from "./deploy.ts";

function matching(pattern: RegExp, advice: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text.toLowerCase())) return text.toLowerCase();
    throw new InvalidArgumentError(advice);
  };
}

/** A bucket's name has at most 63 characters, and ours ends in `-snapshots`. */
const name = matching(/^[a-z\d](?:[a-z\d-]{0,51}[a-z\d])?$/, "Give up to 53 letters, digits and inner dashes.");
const host = matching(/^(?:[a-z\d-]{1,63}\.)+[a-z][a-z\d-]*$/, "Give a name such as example.com, with no scheme or *.");
const account = matching(/^[\da-f]{32}$/, "Give the account's id, of 32 hexadecimal digits.");

export function registerDeploy(program: Command): void {
  program
    .command("deploy")
    .description("create or update a control plane on Cloudflare")
    .option("--name <name>", "of the Worker, its database and its bucket (default: sandplane)", name)
    .option("--account <id>", "the Cloudflare account, if you have several", account)
    .option("--domain <host>", "serve at this host, in one of the account's zones", host)
    .option("--no-domain", "serve at workers.dev again")
    .option("--take-domain", "without a terminal, replace whatever --domain points to now")
    .option("--preview-domain <zone>", "route all of this zone's subdomains to previews", host)
    .option("--url <url>", "where to reach it afterwards, if not at its own address", normalizeUrl)
    .option("--base <dir>", "where its secrets are kept (default: ~/.local/state/sandplane/deployments/NAME)")
    .option("--dry-run", "build it and say what would be done, with no account")
    .action(async (flags: DeployFlags) => {
      const lines = await (await import("./deploy.ts")).deploy(flags);
      await write("stdout", `${lines.join("\n")}\n`);
    });
}
