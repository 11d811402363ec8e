import { SandplaneError } from "../../../protocol/errors.ts";
import type { Acting } from "../../../protocol/files.ts";
import { USER } from "../../../protocol/guest.ts";
import { boot } from "../boot.ts";
import { asUser, withRootsReach } from "../user.ts";

/** Runs synchronous file calls as somebody. */
export type Actor = typeof asUser;

export function actorFor({ user, pastModes }: Acting): Actor {
  if (user === "root" && !boot.allowRoot)
    throw new SandplaneError("forbidden", "root needs a profile that allows it, such as workstation", {
      field: "user",
    });
  if (user === "root") return (work) => withRootsReach(0, work);
  return pastModes && boot.allowRoot ? (work) => withRootsReach(USER.id, work) : asUser;
}
