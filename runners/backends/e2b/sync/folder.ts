import { createHash, randomBytes } from "node:crypto";
import { type BigIntStats, constants } from "node:fs";
import * as fs from "node:fs/promises";
import { LIMITS } from "../../../../protocol/limits.ts";
import type { Entry, Side, SyncLimits } from "./side.ts";
import { tally } from "./tally.ts";

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_NOCTTY } = constants;
const DRAFT = ".sandplane-sync-";
const DEEPEST = 256;

export interface Place extends SyncLimits {
  path: string;
  /** The one name in it that counts, for the mount of a file. It is listed as `file`, since the sides' names differ. */
  only?: string | undefined;
  /** On the runner's host: the device and inode that the folder must have. Elsewhere it is made if it is missing. */
  identity?: string | undefined;
}

export const identityOf = ({ dev, ino }: BigIntStats): string => `${dev}:${ino}`;
const codeOf = (error: unknown): string => (error as { code?: string }).code ?? "";
const within = ({ fd }: fs.FileHandle, name = ""): Buffer => Buffer.from(`/proc/self/fd/${fd}/${name}`, "latin1");
const unique = (): string => randomBytes(4).toString("hex");

function unless<T>(codes: string[], fallback: T): (error: unknown) => T {
  return (error) => {
    if (codes.includes(codeOf(error))) return fallback;
    throw error;
  };
}

async function describe(at: Buffer, path: string, top: BigIntStats): Promise<Entry | undefined> {
  const stats = await fs.lstat(at, { bigint: true }).catch(unless(["ENOENT"], undefined));
  if (!stats) return undefined;
  const plain = { path, size: 0, mode: Number(stats.mode) & 0o777, mtimeMs: Number(stats.mtimeMs) };
  if (stats.isSymbolicLink()) return { ...plain, kind: "link", stamp: await fs.readlink(at, "latin1") };
  // Root reads only what the folder's owner could.
  const closed = process.geteuid?.() === 0 && stats.uid !== top.uid && !(plain.mode & 0o004);
  if (stats.isDirectory() && !closed && stats.dev === top.dev) return { ...plain, kind: "folder", stamp: "/" };
  if (!stats.isFile() || closed) return { ...plain, kind: "other", stamp: "" };
  const stamp = [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join(":");
  return { ...plain, kind: "file", stamp, size: Number(stats.size) };
}

/** A copy of a mount on this machine. It opens one name at a time and follows no link, so nothing leads out of it. */
export class Folder implements Side {
  readonly #place: Place;

  constructor(place: Place) {
    this.#place = place;
  }

  async scan(): Promise<Entry[] | null> {
    const { path, only, identity } = this.#place;
    if (!identity) {
      const made = await fs.mkdir(path, { recursive: true });
      if ((await fs.realpath(path)) !== path) throw new Error("its path in the sandbox leads through a link");
      if (made) return null;
    }
    const count = tally(this.#place, identity ? "on the runner" : "in the sandbox");
    const entries: Entry[] = [];
    const walk = async (folder: fs.FileHandle, prefix: string, top: BigIntStats): Promise<void> => {
      if (prefix.split("/").length > DEEPEST) throw new Error(`it is more than ${DEEPEST} folders deep`);
      const names = only ? [this.#realName("")] : await fs.readdir(within(folder), "latin1");
      for (const name of names.filter((each) => !each.startsWith(DRAFT))) {
        const entry = await describe(within(folder, name), only ? "file" : prefix + name, top);
        if (!entry) continue;
        count(entry);
        entries.push(entry);
        if (entry.kind !== "folder" || only) continue;
        const inner = await fs.open(within(folder, name), O_RDONLY | O_DIRECTORY | O_NOFOLLOW).catch(() => undefined);
        // What cannot be seen must not count as deleted.
        if (!inner) entry.kind = "other";
        else await walk(inner, `${entry.path}/`, top).finally(() => inner.close());
      }
    };
    await this.#at("", (folder, _, top) => walk(folder, "", top));
    return entries;
  }

  async *read({ path, size }: Entry): AsyncIterable<Uint8Array> {
    const flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    const file = await this.#at(path, (folder, name) => fs.open(within(folder, name), flags));
    try {
      for (let at = 0; at < size; ) {
        const chunk = Buffer.allocUnsafe(Math.min(size - at, LIMITS.dataFrameBytes));
        const { bytesRead } = await file.read(chunk, 0, chunk.length, at);
        if (bytesRead === 0) return;
        at += bytesRead;
        yield chunk.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  }

  async digest(entry: Entry): Promise<string> {
    const hash = createHash("sha256");
    for await (const chunk of this.read(entry)) hash.update(chunk);
    return hash.digest("hex");
  }

  put(entry: Entry, expected: string | null, content: AsyncIterable<Uint8Array>): Promise<string | null> {
    return this.#changing(entry.path, async (folder, name, top) => {
      const [final, draft] = [within(folder, name), within(folder, DRAFT + unique())];
      const stampNow = async (): Promise<string | null> => (await describe(final, entry.path, top))?.stamp ?? null;
      try {
        if (entry.kind === "folder") await fs.mkdir(draft, entry.mode | 0o700);
        else if (entry.kind === "link") await fs.symlink(Buffer.from(entry.stamp, "latin1"), draft);
        else await write(draft, entry, content);
        if (process.geteuid?.() === 0) await fs.lchown(draft, Number(top.uid), Number(top.gid));
        if ((await stampNow()) !== expected) return null;
        await fs.rename(draft, final);
        return await stampNow();
      } finally {
        await (entry.kind === "folder" ? fs.rmdir(draft) : fs.unlink(draft)).catch(() => {});
      }
    });
  }

  remove({ path, kind, stamp }: Entry): Promise<boolean> {
    return this.#changing(path, async (folder, name, top) => {
      const at = within(folder, name);
      if ((await describe(at, path, top))?.stamp !== stamp) return false;
      return (kind === "folder" ? fs.rmdir(at) : fs.unlink(at)).then(() => true, unless(["ENOTEMPTY"], false));
    });
  }

  setAside({ path }: Entry): Promise<void> {
    return this.#changing(path, (folder, name) =>
      fs.rename(within(folder, name), within(folder, `${name.slice(0, 230)}.conflict-${unique()}`)),
    );
  }

  #realName(listed: string): string {
    return this.#place.only ? Buffer.from(this.#place.only).toString("latin1") : listed;
  }

  /** Root changes only what the folder's owner could. */
  #changing<T>(path: string, work: (folder: fs.FileHandle, name: string, top: BigIntStats) => Promise<T>): Promise<T> {
    return this.#at(path, async (folder, name, top) => {
      const { uid, mode } = await folder.stat({ bigint: true });
      if (process.geteuid?.() === 0 && uid !== top.uid && top.uid !== 0n && !(mode & 0o002n))
        throw Object.assign(new Error("its folder is another user's"), { code: "EACCES" });
      return work(folder, name, top);
    });
  }

  async #at<T>(path: string, work: (folder: fs.FileHandle, name: string, top: BigIntStats) => Promise<T>): Promise<T> {
    const names = path.split("/");
    if (names.includes("..")) throw new Error("a name leads out of it");
    let folder = await fs.open(this.#place.path, O_RDONLY | O_DIRECTORY);
    try {
      const top = await folder.stat({ bigint: true });
      if ((this.#place.identity ?? identityOf(top)) !== identityOf(top))
        throw new Error("its folder on the runner has been replaced: stop and start the sandbox");
      for (const name of names.slice(0, -1)) {
        const outer = folder;
        folder = await fs.open(within(outer, name), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        await outer.close();
      }
      return await work(folder, this.#realName(names.at(-1) ?? ""), top);
    } finally {
      await folder.close();
    }
  }
}

async function write(at: Buffer, { size, mode, mtimeMs }: Entry, content: AsyncIterable<Uint8Array>): Promise<void> {
  const file = await fs.open(at, "wx", 0o600);
  try {
    let total = 0;
    for await (const chunk of content) {
      total += chunk.length;
      if (total > size) throw new Error("it is longer than was listed");
      await file.writeFile(chunk);
    }
    await file.chmod(mode & 0o777);
    await file.utimes(new Date(), new Date(mtimeMs));
  } finally {
    await file.close();
  }
}
