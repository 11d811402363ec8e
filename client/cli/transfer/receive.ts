import { appendFileSync, constants, copyFileSync, mkdtempSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { entries, type ReadEntry } from "tar";
import { type Files, hasCode, SandplaneError } from "../../sdk/index.ts";
import {
  type Chunks,
  ENTRY_TYPES,
  inspect,
  linksToLeftOut,
  newDigest,
  safePath,
  same,
  type Version,
  versionOf,
} from "./entries.ts";
import { STAGING_PREFIX } from "./local.ts";
import type { Transfer } from "./progress.ts";

/** A tar cannot be resumed, so after a cut it starts again. */
const ATTEMPTS = 4;
/** A file up to this size touches the disk only if it turns out to be wanted. */
const HELD_BYTES = 1024 * 1024;

export interface Received extends Version {
  modifiedAt: Date | undefined;
  /** Where a file's bytes wait. */
  staged?: string | undefined;
}

/** By relative path, each folder before its contents. */
export type Tree = Map<string, Received>;

export interface ReceiveOptions extends Transfer {
  staging: string;
  /** Files that are still as this has them are not staged. */
  known?: Map<string, Version>;
}

/** Lends a private folder on the same filesystem as `folder`, so that its files can be renamed into place. */
export async function withStaging(folder: string, work: (staging: string) => Promise<void>): Promise<void> {
  const staging = mkdtempSync(join(folder, STAGING_PREFIX));
  try {
    await work(staging);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** Returns the digest. */
async function save(chunks: Chunks, file: string): Promise<string> {
  const digest = newDigest();
  writeFileSync(file, "");
  for await (const chunk of chunks) {
    digest.update(chunk);
    appendFileSync(file, chunk);
  }
  return digest.digest("hex");
}

/** Returns the file's version, and stages it unless that is the `known` one. */
async function stageFile(entry: ReadEntry, staged: string, known: Version | undefined): Promise<Received> {
  const held = entry.size <= HELD_BYTES ? await entry.bytes() : undefined;
  const content = held ? newDigest().update(held).digest("hex") : await save(entry.body, staged);
  const version = { ...versionOf("file", entry.mode ?? 0o644, content), modifiedAt: entry.mtime };
  if (same(version, known)) {
    if (!held) unlinkSync(staged);
    return version;
  }
  if (held) writeFileSync(staged, held);
  return { ...version, staged };
}

/** The reader stops at a tar's end mark, so it gets to the end of this only if the mark is missing. */
async function* counted(tar: Chunks, { onProgress }: Transfer): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of tar) {
    bytes += chunk.length;
    onProgress(bytes);
    yield chunk;
  }
  throw new SandplaneError("disconnected", "the archive stopped before its end");
}

async function attempt(files: Files, folder: string, options: ReceiveOptions): Promise<Tree> {
  const { staging, known, signal } = options;
  const tree: Tree = new Map();
  const leftOut = new Set<string>();
  const refusal = (name: string, why: string): Error => new Error(`refused an archive whose entry ${name} ${why}`);

  /** A hard link becomes a copy. */
  async function stageLink(entry: ReadEntry, path: string, staged: string): Promise<Received> {
    const first = tree.get(safePath(entry.linkpath ?? ""));
    if (!first || first.type === "directory") throw refusal(path, "is a hard link to none of its files");
    if (first.type !== "file" || same(first, known?.get(path))) return { ...first, staged: undefined };
    if (first.staged) copyFileSync(first.staged, staged, constants.COPYFILE_FICLONE);
    else await save(files.readStream(`${folder}/${path}`, { signal }), staged);
    return { ...first, staged };
  }

  function onwarn(_code: string, message: string): void {
    // The reader takes the tar of an empty folder for one in an unknown format.
    if (message !== "Unrecognized archive format") throw new Error(`refused a damaged archive: ${message}`);
  }

  const tar = counted(files.readArchive(folder, { signal }), options);
  for await (const entry of entries(tar, { codecs: [], onwarn, filter: inspect })) {
    const type = ENTRY_TYPES[entry.type];
    const path = safePath(entry.path);
    if (type === undefined) leftOut.add(path);
    if (type === undefined || path === "." || linksToLeftOut(entry, leftOut, safePath)) continue;
    const above = posix.dirname(path);
    if (above !== "." && tree.get(above)?.type !== "directory") throw refusal(path, "is in none of its folders");
    if (tree.has(path)) throw refusal(path, "comes twice");
    const staged = join(staging, String(tree.size));
    if (type === "file") tree.set(path, await stageFile(entry, staged, known?.get(path)));
    else if (type === "link") tree.set(path, await stageLink(entry, path, staged));
    else {
      const target = type === "symlink" ? entry.linkpath : "";
      tree.set(path, { ...versionOf(type, entry.mode ?? 0o755, target), modifiedAt: entry.mtime });
    }
  }
  return tree;
}

/**
 * Downloads a sandbox's folder. The sandbox makes the tar, so nothing in it is trusted: files are staged under
 * numbers, and no name that it chose reaches this host's filesystem until all of them have been checked.
 */
export async function receive(files: Files, folder: string, options: ReceiveOptions): Promise<Tree> {
  for (let attempts = 1; ; attempts++) {
    let began = false;
    function onProgress(bytes: number): void {
      began = true;
      options.onProgress(bytes);
    }
    try {
      return await attempt(files, folder, { ...options, onProgress });
    } catch (error) {
      // Until the first byte, the SDK has already tried for as long as it should.
      if (!began || !hasCode(error, "disconnected")) throw error;
      if (attempts < ATTEMPTS) continue;
      const causes = "either the connection is bad, or a file in the folder keeps shrinking";
      throw new Error(`the download stopped midway ${ATTEMPTS} times: ${causes} (${error.message})`);
    }
  }
}
