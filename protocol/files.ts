import { z } from "zod";
import type { Page } from "./api/common.ts";
import { FileInfo } from "./api/files.ts";
import type { ArchiveMethods } from "./archive.ts";
import type { Polled } from "./link.ts";

/** Both ends count, as in HTTP. */
export type ByteRange = { first: number; last?: number | undefined } | { suffix: number };

export interface FileRead {
  path: string;
  range?: ByteRange | undefined;
  /** The file's tag must be one of these. */
  ifMatch?: string[] | undefined;
  /** The range is ignored unless this is the file's tag. */
  ifRange?: string | undefined;
  /** If the read is longer than this, only its head is sent. */
  atMost?: number | undefined;
}

const Size = z.int().min(0);

/** Which bytes of which version of a file follow. */
export const FileHead = z.object({
  etag: z.string().regex(/^"[\w-]{1,100}"$/),
  size: Size,
  start: Size,
  length: Size,
  partial: z.boolean(),
});
export type FileHead = z.infer<typeof FileHead>;

export interface UploadRef {
  path: string;
  upload: string;
}

export interface FilePart extends UploadRef {
  mode?: number | undefined;
  offset: number;
  commit: boolean;
}

/** A change that is sent again under the same id has the effect of one. */
interface Change {
  changeId: string;
}

/** The prefix of the xattrs that hold a file's metadata. It is E2B's, so that programs find them where they do there. */
export const METADATA_XATTRS = "user.e2b.";

/** The last two are only there if `details` are asked for. */
export const FileEntry = FileInfo.extend({
  metadata: z.array(z.tuple([z.string(), z.string()])).optional(),
  /** What a symlink leads to in the end, if to anything. */
  leadsTo: FileInfo.pick({ path: true, type: true, mode: true }).optional(),
});
export type FileEntry = z.infer<typeof FileEntry>;

/** Tells apart what a `FileChange` does not: `renamed` is of the old name, and `attributes` of a mode or an owner. */
export const FileEvent = z.object({
  type: z.enum(["created", "modified", "removed", "renamed", "attributes"]),
  /** From the watched folder, which is itself `.`. */
  name: z.string(),
  entry: FileEntry.optional(),
});
export type FileEvent = z.infer<typeof FileEvent>;

/** Who a call acts as. */
export interface Acting {
  user?: "user" | "root" | undefined;
  /** Where the sandbox allows root, no mode stops the call. What it makes still belongs to `user`. */
  pastModes?: boolean | undefined;
}

interface Described {
  path: string;
  details?: boolean | undefined;
}

export interface FileWrite {
  path: string;
  mode?: number | undefined;
  metadata?: FileEntry["metadata"];
}

export interface FileListing extends Described {
  limit: number;
  cursor?: string | undefined;
  /** How many levels are listed, each folder before its contents. One by default. */
  depth?: number | undefined;
}

export interface WatcherRef {
  watcherId: string;
}

/** With `details`, an event has the entry that is at its path by then. */
export interface WatcherSpec extends WatcherRef, Described {
  recursive: boolean;
}

interface Methods {
  /** Sends a `FileHead` as JSON in one chunk on the stdout channel, and then the bytes. */
  "files.read": { params: FileRead; result: null };
  /** Takes the bytes as its input. */
  "files.write": { params: Change & FileWrite; result: null };
  /** Takes the bytes as its input, and skips those that the upload already has. */
  "files.writePart": { params: FilePart; result: null };
  "files.abandon": { params: UploadRef; result: null };
  "files.stat": { params: Described; result: FileEntry };
  "files.list": { params: FileListing; result: Page<FileEntry> };
  /** With `details` it answers the folder's entry, unless the folder was there already. */
  "files.mkdir": { params: Partial<Change> & Described; result: FileEntry | null };
  /** With `details` it answers the new entry. */
  "files.move": {
    params: Change & { from: string; to: string; overwrite: boolean; details?: boolean };
    result: FileEntry | null;
  };
  "files.remove": { params: Change & { path: string; recursive: boolean }; result: null };
  /** Sends an empty line once it is watching, and then a line of JSON for each `FileChange`. */
  "files.watch": { params: { path: string; recursive: boolean }; result: null };
  /** Begins a watcher: a watch that outlives its calls, and holds its events. */
  "files.addWatcher": { params: WatcherSpec; result: null };
  /** Takes the events that no earlier call took. */
  "files.takeEvents": { params: Change & WatcherRef; result: FileEvent[] };
  /** Sends lines as `files.watch` does, of each `FileEvent` after the first `seen`. Without that, it begins the watcher. */
  "files.follow": { params: WatcherSpec & { seen?: number }; result: null };
  "files.removeWatcher": { params: Change & WatcherRef; result: null };
}

/** A guest's methods for files. A relative path is under the workspace. */
export type FileMethods = {
  [Name in keyof Methods]: { params: Methods[Name]["params"] & Acting; result: Methods[Name]["result"] };
};

type Relayed = FileMethods & Pick<ArchiveMethods, "archive.pack" | "archive.unpack">;

export interface IntoSandbox {
  sandboxId: string;
  /** Asks for one byte once the sandbox is known to run, for a caller that can send its input only once. */
  announce?: boolean;
  /** Refuses a paused sandbox, even for a read. */
  unlessPaused?: boolean;
}

/** The same, as a runner offers them. `archive.unpack` cannot be repeated. */
export type RunnerFileMethods = {
  [Name in keyof Relayed]: {
    params: Relayed[Name]["params"] & IntoSandbox;
    result: Name extends "files.move" | "files.remove" ? Polled<Relayed[Name]["result"]> : Relayed[Name]["result"];
  };
};
