import { z } from "zod";

/** Names and targets are a character a byte. */
const Bytes = z
  .string()
  .max(4096)
  .regex(/^[^\0\u0100-\uffff]*$/);
const isPlain = (name: string): boolean => name !== "" && name !== "." && name !== "..";

export const Entry = z.object({
  path: Bytes.refine((path) => path.split("/").every(isPlain)),
  /** `other` is left alone, with all beneath it: a device, a socket, another filesystem, or what cannot be read. */
  kind: z.enum(["file", "folder", "link", "other"]),
  /** Changes whenever the entry does. A link's is its target. */
  stamp: Bytes,
  size: z.int().min(0),
  mode: z.int().min(0).max(0o777),
  mtimeMs: z.number().min(-8e12).max(8e12),
});
export type Entry = z.infer<typeof Entry>;

export interface SyncLimits {
  syncMb: number;
  syncFiles: number;
}

/** One copy of a mount. A change names what it expects to replace, and does nothing if something else is there. */
export interface Side {
  /** Null if the folder itself was missing. */
  scan(): Promise<Entry[] | null>;
  read(entry: Entry): AsyncIterable<Uint8Array>;
  digest(entry: Entry): Promise<string>;
  /** The new stamp, or null if it did nothing. */
  put(entry: Entry, expected: string | null, content: AsyncIterable<Uint8Array>): Promise<string | null>;
  remove(entry: Entry): Promise<boolean>;
  /** Gives it another name in its folder. */
  setAside(entry: Entry): Promise<void>;
}

/** Whether a link leads out of its mount. `..` counts only at the start, since past another link it could lead anywhere. */
export function leadsOut({ path, stamp: target }: Entry): boolean {
  const [climb = ""] = /^(\.\.(\/|$))*/.exec(target) ?? [];
  const rest = target.slice(climb.length).split("/");
  return target.startsWith("/") || rest.includes("..") || Math.ceil(climb.length / 3) >= path.split("/").length;
}
