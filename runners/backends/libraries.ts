import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";

const PRELOAD_LIST = "/etc/ld.so.preload\0";

export const isLoader = (name: string): boolean => name.startsWith("ld-linux");

/** Reads lines such as `NAME => PATH (0x1)` and `PATH (0x1)`. The loader itself is listed in either way. */
export function parseLibraries(listing: string): Map<string, string> {
  const lines = listing.matchAll(/^\s*(?:(\S+) => )?(\/.*?)(?: \(0x\w+\))?$/gm);
  return new Map([...lines].map(([, name, path = ""]) => [basename(name ?? path), path]));
}

/** No option turns that list off, and by it an image could run its own code in the guest, before seccomp. */
function withoutPreloads(loader: Buffer): Buffer {
  for (let at = loader.indexOf(PRELOAD_LIST); at >= 0; at = loader.indexOf(PRELOAD_LIST, at))
    loader.fill(0, at, at + PRELOAD_LIST.length);
  return loader;
}

/** The loader and the libraries that a program needs, by the names that it asks for. */
export function librariesOf(program: string): Map<string, Buffer> {
  // This is all that `ldd` does, and not every host has that.
  const listing = execFileSync(program, ["--version"], { encoding: "utf8", env: { LD_TRACE_LOADED_OBJECTS: "1" } });
  return new Map(
    [...parseLibraries(listing)].map(([name, path]) => {
      const bytes = readFileSync(path);
      return [name, isLoader(name) ? withoutPreloads(bytes) : bytes];
    }),
  );
}
