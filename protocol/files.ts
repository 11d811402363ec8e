import { z } from "zod";
import type { Page } from "./api/common.ts";
import type { FileInfo } from "./api/files.ts";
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

/** A guest's methods for files. A relative path is under the workspace. */
export interface FileMethods {
  /** Sends a `FileHead` as JSON in one chunk on the stdout channel, and then the bytes. */
  "files.read": { params: FileRead; result: null };
  /** Takes the bytes as its input. */
  "files.write": { params: Change & { path: string; mode?: number | undefined }; result: null };
  /** Takes the bytes as its input, and skips those that the upload already has. */
  "files.writePart": { params: FilePart; result: null };
  "files.abandon": { params: UploadRef; result: null };
  "files.stat": { params: { path: string }; result: FileInfo };
  "files.list": { params: { path: string; limit: number; cursor?: string | undefined }; result: Page<FileInfo> };
  "files.mkdir": { params: { path: string }; result: null };
  "files.move": { params: Change & { from: string; to: string; overwrite: boolean }; result: null };
  "files.remove": { params: Change & { path: string; recursive: boolean }; result: null };
  /** Sends an empty line once it is watching, and then a line of JSON for each `FileChange`. */
  "files.watch": { params: { path: string; recursive: boolean }; result: null };
}

type Relayed = FileMethods & Pick<ArchiveMethods, "archive.pack" | "archive.unpack">;

export interface IntoSandbox {
  sandboxId: string;
  /** Asks for one byte once the sandbox is known to run, for a caller that can send its input only once. */
  announce?: boolean;
}

/** The same, as a runner offers them. `archive.unpack` cannot be repeated. */
export type RunnerFileMethods = {
  [Name in keyof Relayed]: {
    params: Relayed[Name]["params"] & IntoSandbox;
    result: Name extends "files.move" | "files.remove" ? Polled<null> : Relayed[Name]["result"];
  };
};
