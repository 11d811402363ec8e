import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Count, FilePath, Flag, Time } from "./common.ts";

export const FileInfo = z
  .object({
    name: z.string(),
    path: z.string().describe("Absolute."),
    type: z.enum(["file", "directory", "symlink", "other"]),
    size: z.int(),
    mode: z.int().describe("Permission bits: 420 is octal 644."),
    modifiedAt: Time,
    owner: z.string().describe("A name, or the number if it has none."),
    group: z.string(),
    target: z.string().optional().describe("Where a symlink points."),
  })
  .meta({ id: "FileInfo" });
export type FileInfo = z.infer<typeof FileInfo>;

const user = z.enum(["user", "root"]).optional().describe("Root needs a profile that allows it.");

export const PathQuery = z.strictObject({ path: FilePath, user });
export const FolderQuery = z.strictObject({ path: FilePath.optional().describe("/workspace by default.") });

const UploadId = z.string().regex(/^\w{8,64}$/, "must be 8 to 64 letters or digits");

export const ReadHeaders = z.object({
  range: z.string().optional().describe("One range of bytes."),
  "if-match": z.string().max(1024).optional().describe("The answer is 409 unless this is still the file's ETag."),
  "if-range": z.string().max(1024).optional(),
});

export const WriteQuery = PathQuery.extend({
  mode: z
    .string()
    .regex(/^[0-7]{3,4}$/, "must be octal, such as 755")
    .optional()
    .describe("In octal. By default an existing file keeps its mode, and a new one gets 644."),
  upload: UploadId.optional().describe("Makes this one part of an upload, under an id that you choose."),
  offset: Count.optional().describe("Where this part starts. A gap is 409, with the `offset` to go on from."),
  commit: Flag.optional().describe("This is the last part: put the file in place."),
});

export const RemoveQuery = PathQuery.extend({
  recursive: Flag.optional(),
  upload: UploadId.optional().describe("Drops this unfinished upload instead, and leaves the file alone."),
});
export const PackQuery = FolderQuery.extend({
  check: Flag.optional().describe("Sends no tar: the answer is 204, or the error that would cut the tar short."),
});
export const UnpackQuery = FolderQuery.extend({
  keepCompanions: Flag.optional().describe("Keeps the `._` files of macOS, which are left out by default."),
});
export const WatchQuery = FolderQuery.extend({ recursive: Flag.optional(), user });
export const ListQuery = FolderQuery.extend({
  user,
  limit: Count.pipe(z.number().min(1).max(LIMITS.filePageSize)).optional(),
  cursor: z
    .string()
    .regex(/^[\w-]{1,1024}$/, "must be the nextCursor of an earlier page")
    .optional(),
});

export const MakeFolder = z.strictObject({ path: FilePath, user }).meta({ id: "MakeFolder" });
export const MoveFile = z
  .strictObject({ from: FilePath, to: FilePath, overwrite: z.boolean().optional().describe("True by default."), user })
  .meta({ id: "MoveFile" });

/** The data of a watch's `change` event. After `overflow`, changes were missed: list the folder again. */
export const FileChange = z.object({ type: z.enum(["created", "modified", "removed", "overflow"]), path: z.string() });
export type FileChange = z.infer<typeof FileChange>;
