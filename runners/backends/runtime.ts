import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GUEST_PATHS, type GuestBoot } from "../../protocol/guest.ts";
import type { Image } from "./backend.ts";
import { BUN, type Launcher } from "./launcher.ts";
import { isLoader, librariesOf } from "./libraries.ts";
import { PACKAGE } from "./package.ts";

export const GUEST_SCRIPT = "guest.js";
export const ENTRY_SCRIPT = "entry.js";
const SOURCES = { [GUEST_SCRIPT]: "runners/guest/main.ts", [ENTRY_SCRIPT]: "runners/launcher/entry/main.ts" };
export const BUN_FLAGS = ["--smol", "--no-install", "--no-env-file", "--config=/dev/null"];
export const BUN_IN_GUEST = `${GUEST_PATHS.runtime}/bun`;
/** It keeps five to run execs as another user, and the last until it has redirected the sandbox's connections. */
export const GUEST_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "KILL", "SETGID", "SETUID", "NET_ADMIN"];

/** What a guest runs on. A backend mounts `folder` at `GUEST_PATHS.runtime`, and `bun` over the empty file there. */
export interface Runtime {
  folder: string;
  bun: string;
  /** The name of the C library's loader, which is in the folder with the libraries that Bun needs. */
  loader: string;
}

/** Bun runs what it finds configured in its working folder, so that cannot be one of the image's. */
function bunCommand({ folder, bun }: Runtime, script: string): string[] {
  return [bun, ...BUN_FLAGS, `--cwd=${folder}`, `${folder}/${script}`];
}

/** Starts a script of the runtime's folder with nothing from the root filesystem. Children inherit no option. */
export function withOwnLibraries(runtime: Runtime, script: string): string[] {
  const { folder, loader } = runtime;
  return [`${folder}/${loader}`, "--inhibit-cache", "--library-path", folder, ...bunCommand(runtime, script)];
}

/** A guest starts without a shell or the image's C library, so any image will do. */
export function guestCommand(
  { loader }: Runtime,
  image: Pick<Image, "shared">,
  boot: GuestBoot,
  tag: string,
): string[] {
  const inside = { folder: GUEST_PATHS.runtime, bun: BUN_IN_GUEST, loader };
  const start = image.shared.length > 0 ? bunCommand : withOwnLibraries;
  return [...start(inside, GUEST_SCRIPT), JSON.stringify(boot), tag];
}

/** Each file takes its place by a rename, because guests of earlier daemons still run on the old ones. */
export async function buildRuntime(base: string, launcher: Launcher): Promise<Runtime> {
  const [folder, draft] = [join(base, "runtime"), join(base, "runtime.new")];
  rmSync(draft, { recursive: true, force: true });
  for (const path of [folder, draft]) mkdirSync(path, { recursive: true });
  for (const [script, source] of Object.entries(SOURCES))
    await launcher.call("bundle", { entry: join(PACKAGE, source), outfile: join(draft, script) });
  // Bun obeys the nearest of each, and an image's `paths` could put another script in the guest's place.
  for (const name of ["tsconfig.json", "package.json"]) writeFileSync(join(draft, name), "{}");
  const libraries = librariesOf(BUN);
  for (const [name, bytes] of libraries) writeFileSync(join(draft, name), bytes);
  for (const name of readdirSync(draft)) {
    chmodSync(join(draft, name), 0o755);
    renameSync(join(draft, name), join(folder, name));
  }
  rmSync(draft, { recursive: true });
  writeFileSync(join(folder, "bun"), "", { flag: "a" });
  chmodSync(folder, 0o755);
  const loader = [...libraries.keys()].find(isLoader);
  if (!loader) throw new Error("a runner needs a host with glibc");
  return { folder, bun: BUN, loader };
}
