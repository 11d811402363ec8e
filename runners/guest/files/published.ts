// A file that the guest writes appears whole, so the kernel tells of its name and never of its contents.
import { childPath } from "../../../protocol/paths.ts";
import { realPathOf } from "../../linux/open.ts";
import type { Recent } from "./recent.ts";
import type { Place } from "./system.ts";

/** Each of these learns the real paths of such files. */
export const publicationLists = new Set<Recent<true>>();

export function notePublished({ folder, name }: Place): void {
  for (const list of publicationLists) list.set(childPath(realPathOf(folder), name), true);
}
