import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { defaultBase } from "../base.ts";

/** What is known of a deployment on this machine. It is saved before any of it is uploaded. */
const Saved = z.object({
  name: z.string(),
  accountId: z.string(),
  adminToken: z.string().optional(),
  secretsKey: z.string().optional(),
  token: z.string().optional(),
});
export type Saved = z.infer<typeof Saved>;

export const LOCK = "deploy.lock";

export const deploymentsFolder = (): string => join(defaultBase(), "deployments");

export const savedPath = (folder: string): string => join(folder, "secrets.json");

export function folderFor(name: string, base: string | undefined): string {
  const folder = resolve(base ?? join(deploymentsFolder(), name));
  if (existsSync(join(folder, "plane"))) throw new Error(`${folder} belongs to "sandplane up": give another --base`);
  const held = existsSync(folder) ? readdirSync(folder) : [];
  if (held.length > 0 && !held.includes(LOCK) && !existsSync(savedPath(folder)))
    throw new Error(`${folder} holds other files: give --base a folder of its own`);
  return folder;
}

export function makePrivate(folder: string): void {
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
}

export function loadSaved(folder: string): Saved | undefined {
  const path = savedPath(folder);
  if (!existsSync(path)) return undefined;
  try {
    return Saved.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch {
    // The parser's own message would quote the secrets.
    throw new Error(`cannot read ${path}: restore it from a backup, or give another --base`);
  }
}
