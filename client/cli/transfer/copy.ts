import { chmodSync, createWriteStream, mkdirSync, renameSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { type FileInfo, type Files, hasCode } from "../../sdk/index.ts";
import { PERMISSIONS, versionOf } from "./entries.ts";
import { entryOf, look, totalSize, walk } from "./local.ts";
import { placeTree, put } from "./place.ts";
import { type Transfer, withProgress } from "./progress.ts";
import { receive, withStaging } from "./receive.ts";
import { send, sendFile } from "./send.ts";

/** As in Linux. */
const MOST_SYMLINKS = 40;

export interface Copy {
  files: Files;
  from: string;
  to: string;
  /** There are several sources, so the destination must be a folder. */
  several: boolean;
  signal: AbortSignal;
}

/** What a path names once symlinks are followed. */
type Kind = "directory" | "other" | undefined;

async function follow(files: Files, path: string, signal: AbortSignal): Promise<FileInfo | undefined> {
  try {
    let info = await files.stat(path, { signal });
    for (let followed = 0; info.target !== undefined; followed++) {
      if (followed === MOST_SYMLINKS) throw new Error(`${path} leads through too many symlinks`);
      const { target } = info;
      info = await files.stat(target.startsWith("/") ? target : `${posix.dirname(info.path)}/${target}`, { signal });
    }
    return info;
  } catch (error) {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  }
}

/** cp's rules: into the destination if it is a folder, and otherwise as it. A source that ends in `/.` is its contents. */
async function destination(
  { from, to, several }: Copy,
  isFolder: boolean,
  kindOf: (path: string) => Kind | Promise<Kind>,
): Promise<{ path: string; exists: boolean }> {
  let path = to.replace(/(?<=.)\/+$/, "");
  let kind = await kindOf(path);
  if (kind === "directory") {
    const name = basename(from);
    if (!/^\.{0,2}$/.test(name)) path = `${path}/${name}`;
    kind = await kindOf(path);
  } else if (several || (path !== to && !isFolder)) throw new Error(`${to} is not a folder`);
  else if (!kind && (await kindOf(dirname(path))) !== "directory") throw new Error(`${dirname(path)} is not a folder`);
  if (kind && (kind === "directory") !== isFolder) {
    throw new Error(`cannot replace the ${isFolder ? `file ${path} with a folder` : `folder ${path} with a file`}`);
  }
  return { path, exists: kind !== undefined };
}

export async function copyIn(copy: Copy): Promise<void> {
  const { files, from, signal } = copy;
  const stats = statSync(from, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${from} does not exist`);
  if (!stats.isFile() && !stats.isDirectory()) throw new Error(`${from} is not a file or folder`);
  const { path, exists } = await destination(copy, stats.isDirectory(), async (path) => {
    const info = await follow(files, path, signal);
    return info && (info.type === "directory" ? "directory" : "other");
  });
  const top = entryOf(from, posix.basename(path), stats);
  if (top?.type === "file") {
    return withProgress({ label: from, total: top.size, signal }, (transfer) => sendFile(files, path, top, transfer));
  }
  // A new folder is an entry of the one above, which gives it its mode.
  const entries = exists || !top ? [...walk(from)] : [top, ...walk(from, `${top.path}/`)];
  await withProgress({ label: from, total: totalSize(entries), signal }, (transfer) =>
    send(files, exists ? path : posix.dirname(path), entries, transfer),
  );
}

async function saveFile(files: Files, path: string, staged: string, { signal, onProgress }: Transfer): Promise<void> {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    for await (const chunk of files.readStream(path, { signal })) {
      bytes += chunk.length;
      onProgress(bytes);
      yield chunk;
    }
  }
  await pipeline(chunks, createWriteStream(staged, { highWaterMark: 1024 * 1024, flush: true }));
}

export async function copyOut(copy: Copy): Promise<void> {
  const { files, from, to, signal } = copy;
  const info = await follow(files, from, signal);
  if (!info) throw new Error(`${from} does not exist in the sandbox`);
  if (info.type === "other") throw new Error(`${from} is not a file or folder`);
  const isFolder = info.type === "directory";
  const { path, exists } = await destination(copy, isFolder, (path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && (stats.isDirectory() ? "directory" : "other");
  });
  // An earlier download may have left the symlink. Only a folder that the user named is reached through one.
  const there = look(path);
  if (there && !there.isFile() && !there.isDirectory() && !(isFolder && join(path, ".") === join(to, "."))) {
    throw new Error(
      `will not write ${there.isSymbolicLink() ? "through the symlink" : "over the special file"} ${path}`,
    );
  }

  await withStaging(isFolder && exists ? path : dirname(path), async (staging) => {
    if (!isFolder) {
      const staged = join(staging, "file");
      await withProgress({ label: from, total: info.size, signal }, (transfer) =>
        saveFile(files, from, staged, transfer),
      );
      return put({ ...versionOf("file", info.mode), modifiedAt: new Date(info.modifiedAt), staged }, path, staging);
    }
    const tree = await withProgress({ label: from, signal }, (transfer) =>
      receive(files, info.path, { ...transfer, staging }),
    );
    if (exists) return placeTree(tree, path, staging);
    const fresh = join(staging, "folder");
    mkdirSync(fresh);
    placeTree(tree, fresh, staging);
    renameSync(fresh, path);
    chmodSync(path, info.mode & PERMISSIONS);
  });
}
