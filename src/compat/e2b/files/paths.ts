import { FilePath } from "../../../../protocol/api/common.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import type { Acting, IntoSandbox } from "../../../../protocol/files.ts";
import { USER } from "../../../../protocol/guest.ts";
import { absolute } from "../../../../protocol/paths.ts";
import { detailsOf } from "../../../audit/details.ts";
import { parse } from "../../../http/parse.ts";
import type { DoorInput } from "../../door.ts";

export type User = "user" | "root";

const HOMES = { user: USER.home, root: "/root" };

/** From the root. A relative path, the empty one and `~` are under the user's home, and their `..` go by the text. */
export function resolvePath(path: string, user: User): string {
  if (/^~[^/]/.test(path)) throw new SandplaneError("invalid", "path: cannot expand user-specific home dir");
  const names: string[] = [];
  if (!path.startsWith("/"))
    for (const name of absolute(`${HOMES[user]}/${path.replace(/^~/, "")}`).split("/")) {
      if (name === "..") names.pop();
      else names.push(name);
    }
  return parse(FilePath, absolute(path.startsWith("/") ? path : `/${names.join("/")}`), "path");
}

/** E2B does every file call as root, and then gives what it made to the user. A paused sandbox serves none. */
export function actingIn(sandboxId: string, user: User): IntoSandbox & Acting {
  return { sandboxId, user, pastModes: true, unlessPaused: true };
}

/** What a call on one path passes to the service. The audit log gets the path. */
export function fileAt(
  { caller, sandboxId, user }: DoorInput & { user: User },
  given: string,
): IntoSandbox & Acting & { path: string } {
  const path = resolvePath(given, user);
  caller.note?.({ details: detailsOf({ path, user }) });
  return { ...actingIn(sandboxId, user), path };
}
