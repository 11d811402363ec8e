import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { GUEST_PATHS, type GuestBoot } from "../../protocol/guest.ts";
import type { Image } from "./backend.ts";
import { BUN, type Launcher } from "./launcher.ts";

const GUEST_ENTRY = join(import.meta.dirname, "../guest/main.ts");
export const GUEST_SCRIPT = "guest.js";
export const BUN_FLAGS = ["--smol", "--no-install"];
export const BUN_IN_GUEST = `${GUEST_PATHS.runtime}/bun`;

/** What a guest runs on. A backend mounts `folder` at `GUEST_PATHS.runtime`, and `bun` over the empty file there. */
export interface Runtime {
  folder: string;
  bun: string;
  /** The name of the C library's loader, which is in the folder with the libraries that Bun needs. */
  loader: string;
}

/** A guest starts without a shell or the image's C library, so any image will do. */
export function guestCommand({ loader }: Runtime, image: Image, boot: GuestBoot, tag: string): string[] {
  const { runtime } = GUEST_PATHS;
  const ownLibraries = [`${runtime}/${loader}`, "--inhibit-cache", "--library-path", runtime];
  const start = image.shared.length > 0 ? [] : ownLibraries;
  return [...start, BUN_IN_GUEST, ...BUN_FLAGS, `${runtime}/${GUEST_SCRIPT}`, JSON.stringify(boot), tag];
}

/** Each file takes its place by a rename, because guests of earlier daemons still run on the old ones. */
export async function buildRuntime(base: string, launcher: Launcher): Promise<Runtime> {
  const [folder, draft] = [join(base, "runtime"), join(base, "runtime.new")];
  rmSync(draft, { recursive: true, force: true });
  for (const path of [folder, draft]) mkdirSync(path, { recursive: true });
  await launcher.call("bundle", { entry: GUEST_ENTRY, outfile: join(draft, GUEST_SCRIPT) });
  const libraries = execFileSync("ldd", [BUN], { encoding: "utf8" }).match(/\/\S+(?= \(0x)/g) ?? [];
  for (const path of libraries) copyFileSync(path, join(draft, basename(path)));
  for (const name of readdirSync(draft)) {
    chmodSync(join(draft, name), 0o755);
    renameSync(join(draft, name), join(folder, name));
  }
  rmSync(draft, { recursive: true });
  writeFileSync(join(folder, "bun"), "", { flag: "a" });
  chmodSync(folder, 0o755);
  const loader = libraries.map((path) => basename(path)).find((name) => name.startsWith("ld-linux"));
  if (!loader) throw new Error("a runner needs a host with glibc");
  return { folder, bun: BUN, loader };
}
