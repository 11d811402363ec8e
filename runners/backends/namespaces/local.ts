import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { layerOf } from "./plan.ts";

const INSTALL_FOLDERS = ["bin", "etc", "include", "lib", "sbin", "share", "src"];
/** As far down as `lib/python3.11/dist-packages`. */
const DEPTH = 2;

function mirror(from: string, to: string, depth: number): void {
  let names: string[];
  try {
    names = readdirSync(from, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  } catch {
    // What the daemon's user cannot read stays as it is.
    return;
  }
  mkdirSync(to, { recursive: true });
  for (const name of depth > 0 ? names : []) mirror(join(from, name), join(to, name), depth - 1);
}

/**
 * Under an ordinary user's daemon, the host's `/usr` has an owner that the sandbox lacks, so an overlay cannot copy
 * its folders up. Those that programs are installed in are made in the layer ahead, which makes them the user's.
 */
export function openUsrLocal(files: string): void {
  const upper = layerOf(files, "upper", "/usr");
  if (existsSync(upper)) return;
  for (const name of INSTALL_FOLDERS) mirror(join("/usr/local", name), join(upper, "local", name), DEPTH);
}
