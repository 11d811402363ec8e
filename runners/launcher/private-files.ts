// A writable root shows the host's folders as the sandbox's own, so modes no longer keep the host's secrets in them.
import { chmodSync, chownSync, constants, existsSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { makeNode } from "./calls.ts";

const FRESH_MS = 60_000;
const PRIVATE = "( ! -perm -o=r -o -type d ! -perm -o=x ) -printf /%P\\0 -prune".split(" ");

const scans = new Map<string, { at: number; found: Promise<string[]> }>();

async function scan(folder: string): Promise<string[]> {
  const cmd = ["find", folder, "-xdev", "-ignore_readdir_race", ...PRIVATE];
  const find = Bun.spawn({ cmd, cwd: "/", env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "pipe"] });
  const [found, complaint] = await Promise.all([find.stdout.bytes(), find.stderr.text()]);
  if ((await find.exited) === 0) return Buffer.from(found).toString("latin1").split("\0").slice(0, -1);
  scans.delete(folder);
  throw new Error(`cannot list the private files in ${folder}: ${complaint.slice(0, 300)}`);
}

/** What in a folder not every user may read: paths from that folder, a character a byte. */
export function privateFiles(folder: string): Promise<string[]> {
  const known = scans.get(folder);
  if (known && performance.now() - known.at < FRESH_MS) return known.found;
  const found = scan(folder);
  scans.set(folder, { at: performance.now(), found });
  return found;
}

/** Fills `mask`, the layer above `lower`, with a whiteout for each path. */
export function hide(paths: string[], lower: string, mask: string): void {
  const under = (folder: string, path: string): Buffer => Buffer.from(folder + path, "latin1");
  const mirror = (path: string): boolean => {
    if (existsSync(under(mask, path))) return true;
    const stats = statSync(under(lower, path), { throwIfNoEntry: false });
    if (!stats || !mirror(dirname(path))) return false;
    mkdirSync(under(mask, path));
    chownSync(under(mask, path), stats.uid, stats.gid);
    chmodSync(under(mask, path), stats.mode);
    return true;
  };
  for (const path of paths) if (mirror(dirname(path))) makeNode(under(mask, path), constants.S_IFCHR, 0);
}
