// A file that the guest writes appears whole, so the kernel tells of its name and never of its contents.
import { childPath } from "../../../protocol/paths.ts";
import { realPathOf } from "../../linux/open.ts";
import type { ByteString } from "../archive/tar/entry.ts";
import type { Recent } from "./recent.ts";
import { type Place, unless } from "./system.ts";

/** Each of these learns the keys of such files. */
export const publicationLists = new Set<Recent<true>>();

/** A hash, so that remembering many long paths takes little memory. */
export function publicationKey(realFolder: ByteString, name: ByteString): string {
  return String(Bun.hash(childPath(realFolder, name)));
}

export function notePublished({ folder, name }: Place): void {
  if (publicationLists.size === 0) return;
  // The write has happened, so a path that is too long to be read back must not fail it.
  const key = publicationKey(unless("ENAMETOOLONG", () => realPathOf(folder)) ?? "", name);
  for (const list of publicationLists) list.set(key, true);
}
