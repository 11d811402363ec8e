import type { CreateSandbox, Mount } from "../../protocol/api/sandboxes.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { MOUNTS, USER, WORKSPACE } from "../../protocol/guest.ts";
import { absolute, isWithin } from "../../protocol/paths.ts";

const LONGEST_NAME = 255;

function refuse(field: string, problem: string): never {
  throw new SandplaneError("invalid", `${field}: ${problem}`, { field });
}

function normalised(path: string, field: string): string {
  if (path.split("/").includes("..")) refuse(field, "must not hold ..");
  if (/\p{Cc}/u.test(path)) refuse(field, "must not hold control characters");
  if (path.split("/").some((name) => toBytes(name).length > LONGEST_NAME))
    refuse(field, `must not hold a name of over ${LONGEST_NAME} bytes`);
  return absolute(path);
}

/** What can be checked without the host. Its runner checks the rest. */
export function resolveMounts({ mounts: asked = [], seed, snapshot }: CreateSandbox): Mount[] {
  const mounts = asked.map(({ path, target, mode = "ro" }, index) => ({
    path: normalised(path, `mounts.${index}.path`),
    target: normalised(target, `mounts.${index}.target`),
    mode,
  }));
  for (const [index, { target }] of mounts.entries()) {
    const field = `mounts.${index}.target`;
    if (!isWithin(WORKSPACE, target) && ![USER.home, MOUNTS].some((folder) => target.startsWith(`${folder}/`)))
      refuse(field, `must be ${WORKSPACE}, or beneath ${WORKSPACE}, ${USER.home} or ${MOUNTS}`);
    if (mounts.some((other, at) => at !== index && isWithin(other.target, target)))
      refuse(field, "must not be, or be beneath, another mount's target");
    if ((seed && isWithin(target, absolute(seed.path ?? WORKSPACE))) || (snapshot && target === WORKSPACE))
      refuse(field, `would hide the files of the ${snapshot ? "snapshot" : "seed"}`);
  }
  return mounts;
}
