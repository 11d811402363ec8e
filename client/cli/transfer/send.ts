import { Header, Pax } from "tar";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Files } from "../../sdk/index.ts";
import { PART_BYTES } from "../../sdk/upload.ts";
import type { Entry } from "./entries.ts";
import type { Transfer } from "./progress.ts";

const BLOCK_BYTES = 512;
const ZEROS = new Uint8Array(2 * BLOCK_BYTES);
const TAR_TYPES = { file: "File", directory: "Directory", symlink: "SymbolicLink", link: "Link" } as const;

function encode({ path, type, mode, modifiedAt: mtime, target: linkpath }: Entry, body: Uint8Array[]): Uint8Array[] {
  const size = body.reduce((sum, chunk) => sum + chunk.length, 0);
  const header = new Header({ path, type: TAR_TYPES[type], mode, mtime, size, linkpath, uid: 0, gid: 0 });
  const block = Buffer.allocUnsafe(BLOCK_BYTES).fill(0);
  const extension = header.encode(block) ? [new Pax({ path, linkpath, mtime }).encode()] : [];
  return [...extension, block, ...body, ZEROS.subarray(0, -size & (BLOCK_BYTES - 1))];
}

export function sendFile(files: Files, path: string, entry: Entry, transfer: Transfer): Promise<void> {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield* entry.read();
  }
  return files.write(path, chunks(), { ...transfer, mode: entry.mode });
}

/** Puts entries in a sandbox's folder, as tars of a bounded size. A file too large for one goes in parts. */
export async function send(
  files: Files,
  folder: string,
  entries: Iterable<Entry> | AsyncIterable<Entry>,
  { signal, onProgress }: Transfer,
  { keepCompanions = true } = {},
): Promise<void> {
  const folders: Entry[] = [];
  let tar: Uint8Array[] = [];
  let tarBytes = 0;
  let done = 0;

  async function flush(): Promise<void> {
    if (tarBytes === 0) return;
    await files.writeArchive(folder, Buffer.concat([...tar, ZEROS]), { keepCompanions, signal });
    tar = [];
    tarBytes = 0;
    onProgress(done);
  }

  async function add(entry: Entry): Promise<void> {
    if (tarBytes + entry.size > PART_BYTES) await flush();
    const body: Uint8Array[] = [];
    if (entry.type === "file") for await (const chunk of entry.read()) body.push(chunk);
    for (const piece of encode(entry, body)) {
      tar.push(piece);
      tarBytes += piece.length;
    }
    done += entry.size;
  }

  for await (const entry of entries) {
    if (entry.type === "directory") folders.push(entry);
    else if (entry.size <= LIMITS.uploadPartBytes) await add(entry);
    else {
      // A tarball may hold a name twice, and the later one wins.
      await flush();
      const before = done;
      await sendFile(files, `${folder}/${entry.path}`, entry, {
        signal,
        onProgress: (bytes) => onProgress(before + bytes),
      });
      done += entry.size;
    }
  }
  // Last, and the deepest first, so that a read-only folder is closed only once it is full.
  for (const entry of folders.reverse()) await add(entry);
  await flush();
}
