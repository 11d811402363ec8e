import { createHash } from "node:crypto";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

const MOST_LINKS = 40;
const LARGEST_READ = 4 * 1024 * 1024;

/** One thing in a root folder. `text` holds a byte for each character. With neither that nor `link`, it is a folder. */
export interface Entry {
  path: string;
  mode?: number;
  text?: string;
  link?: string;
}

/** A short name for any JSON value, in lower-case letters and digits. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 40);
}

/** Where a path leads for a process whose root this is, if anywhere. The image's links never lead out of it. */
export function locate(root: string, path: string): string | undefined {
  const rest = path.split("/");
  let here = "/";
  for (let links = 0, name = rest.shift(); name !== undefined; name = rest.shift()) {
    const next = join(here, name);
    const stats = lstatSync(join(root, next), { throwIfNoEntry: false });
    if (stats?.isSymbolicLink() && links++ < MOST_LINKS) {
      const target = readlinkSync(join(root, next));
      rest.unshift(...target.split("/"));
      if (target.startsWith("/")) here = "/";
    } else if (stats?.isDirectory() || (stats?.isFile() && rest.length === 0)) here = next;
    else return undefined;
  }
  return join(root, here);
}

/** Undefined if there is no such file. */
export function readInside(root: string, path: string): string | undefined {
  const found = locate(root, path);
  if (!found || !lstatSync(found).isFile()) return undefined;
  if (lstatSync(found).size > LARGEST_READ) throw new Error(`its ${path} has more than ${LARGEST_READ} bytes`);
  return readFileSync(found, "latin1");
}

type Discard = (path: string) => void;

const remove: Discard = (path) => rmSync(path, { recursive: true });

function placeOne(
  root: string,
  discard: Discard,
  { path, text, link, mode = text === undefined ? 0o755 : 0o644 }: Entry,
): void {
  const full = join(root, path);
  const stats = lstatSync(full, { throwIfNoEntry: false });
  // Never written in place: it may be a link, or a file with a second name.
  const clear = (): void => stats && discard(full);
  if (link !== undefined) {
    if (stats?.isSymbolicLink() && readlinkSync(full) === link) return;
    clear();
    return void symlinkSync(link, full);
  }
  if (text === undefined) {
    if (!stats?.isDirectory()) {
      clear();
      mkdirSync(full);
    }
  } else if (!stats?.isFile() || stats.size !== text.length || readFileSync(full, "latin1") !== text) {
    clear();
    writeFileSync(full, text, { encoding: "latin1", flag: "wx" });
  }
  // The daemon's umask must not hide the image from the sandbox's user.
  if ((lstatSync(full).mode & 0o7777) !== mode) chmodSync(full, mode);
}

/**
 * Makes each entry as given, with real folders above it, in place of whatever else is there. So no link is ever
 * followed. What is already right is not touched.
 */
export function place(root: string, entries: Entry[], discard = remove): void {
  const placed = new Set<string>();
  const withParents = (entry: Entry): void => {
    const parent = dirname(entry.path);
    if (parent !== entry.path && !placed.has(parent)) withParents({ path: parent });
    placeOne(root, discard, entry);
    placed.add(entry.path);
  };
  for (const entry of entries) withParents(entry);
}
