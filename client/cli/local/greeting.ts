import { fstatSync } from "node:fs";
import { join } from "node:path";
import { LIMITS } from "../../../protocol/limits.ts";
import { shellQuote } from "../../../protocol/shell.ts";

export interface Greeting {
  url: string;
  base: string;
  isDefault: boolean;
  link: string | undefined;
  withoutRunner: string | undefined;
}

/** Whether stdout is a file, the journal, or that of a service or a container. A sign-in link must not end up there. */
export function printsToLog(): boolean {
  if (process.stdout.isTTY) return false;
  const stdout = fstatSync(1);
  return stdout.isFile() || process.env.JOURNAL_STREAM === `${stdout.dev}:${stdout.ino}` || process.ppid <= 1;
}

export function greeting({ url, base, isDefault, link, withoutRunner }: Greeting): string {
  const at = isDefault ? "" : ` --base ${shellQuote(base)}`;
  const dashboard = link
    ? [
        `Open the dashboard as its admin. This link works once, for ${LIMITS.signInCodeMs / 60_000} minutes:`,
        `  ${link}`,
      ]
    : ["For a link to the dashboard:", `  npx sandplane dashboard${at}`];
  const next = withoutRunner
    ? [
        `No sandbox can run yet: ${withoutRunner}`,
        "To attach a Linux host, make a join token and run the command that this prints there:",
        `  npx sandplane runners create${at} my-host`,
      ]
    : ["Try it from another terminal:", `  npx sandplane run${at} -- uname -a`];
  const where = [`Sandplane is up at ${url}`, `Its tokens are in ${join(base, "credentials.json")}`];
  return [...where, "", ...dashboard, "", ...next, ""].join("\n");
}
