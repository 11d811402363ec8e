import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../protocol/errors.ts";
import { hasCode, type SandboxHandle, Sandplane, SandplaneError } from "../sdk/index.ts";
import { normalizeUrl } from "../sdk/settings.ts";
import { defaultBase } from "./base.ts";
import { warn } from "./print.ts";

export interface ClientFlags {
  base?: string;
  json?: boolean;
  waitForApproval?: boolean;
}

type Role = "token" | "adminToken";

/** Adds a subcommand that talks to a control plane. */
export function clientCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--base <dir>", "use the credentials that `sandplane up` wrote in this folder")
    .option("--wait-for-approval", "wait for a gated request to be decided, instead of failing");
}

/** Adds one that lists or shows. */
export function showing(parent: Command, usage: string, description: string): Command {
  return clientCommand(parent, usage, description).option("--json", "print JSON");
}

function readCredentials(base: string, role: Role): { url: string; token: string } {
  const path = join(base, "credentials.json");
  let saved: Record<string, unknown> | null;
  try {
    saved = JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") {
      throw new Error(`no credentials: set SANDPLANE_URL and SANDPLANE_TOKEN, or run "sandplane up" to write ${path}`);
    }
    // A parser's message quotes the text, tokens included.
    throw new Error(`cannot read ${path}: ${error instanceof SyntaxError ? "it is not JSON" : messageOf(error)}`);
  }
  const { url, [role]: token } = saved ?? {};
  if (typeof url !== "string" || typeof token !== "string") throw new Error(`${path} lacks "url" or "${role}"`);
  return { url, token };
}

export function credentialsFor(base: string | undefined, role: Role): { url: string; token: string } {
  const { SANDPLANE_URL: url, SANDPLANE_TOKEN: token } = base === undefined ? process.env : {};
  if (url && token) return { url, token };
  const saved = readCredentials(base ?? defaultBase(), role);
  if (url && normalizeUrl(url) !== normalizeUrl(saved.url)) {
    throw new Error(`set SANDPLANE_TOKEN as well as SANDPLANE_URL: the saved token is only for ${saved.url}`);
  }
  return { url: saved.url, token: token || saved.token };
}

export function connect({ base, ...flags }: ClientFlags, role: Role = "token"): Sandplane {
  const waitForApproval =
    flags.waitForApproval && ((id: string): void => warn(`waiting for: sandplane approvals approve ${id}`));
  return new Sandplane({ ...credentialsFor(base, role), waitForApproval });
}

export function admin(flags: ClientFlags): Sandplane {
  return connect(flags, "adminToken");
}

/** A name may look like an id, so the id is tried first and wins. */
export async function findSandbox(plane: Sandplane, idOrName: string): Promise<SandboxHandle> {
  if (/^sb[a-z0-9]{23}$/.test(idOrName)) {
    try {
      return await plane.sandboxes.get(idOrName);
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
    }
  }
  const named = await plane.sandboxes.list({ name: idOrName }).first();
  if (!named) throw new SandplaneError("not_found", `no sandbox has the id or name ${JSON.stringify(idOrName)}`);
  return named;
}
