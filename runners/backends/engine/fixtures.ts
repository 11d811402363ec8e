import { chmodSync, copyFileSync, linkSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GUEST_PATHS, HOSTNAME } from "../../../protocol/guest.ts";
import { BUN_IN_GUEST, type Runtime } from "../runtime.ts";
import type { Bind } from "./containers.ts";

/** An engine would fill both from the host's own. */
const NETWORK_FILES = { hosts: `127.0.0.1 localhost ${HOSTNAME}\n::1 localhost ip6-localhost\n`, "resolv.conf": "" };

/** By a rename, because running guests have the old one. */
function place(path: string, make: (draft: string) => void): string {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  make(draft);
  renameSync(draft, path);
  return path;
}

function placeBun(from: string, to: string): string {
  const [source, held] = [statSync(from), statSync(to, { throwIfNoEntry: false })];
  const same = held?.ino === source.ino || (held?.size === source.size && held.ctimeMs > source.ctimeMs);
  if (same) return to;
  return place(to, (draft) => {
    try {
      linkSync(from, draft);
    } catch {
      // It is on another filesystem, or another user's.
      copyFileSync(from, draft);
    }
  });
}

/** What every guest's container has. All of it is under the base, which is the one path that an engine surely shares. */
export function placeFixtures(base: string, runtime: Runtime): Bind[] {
  const folder = join(base, "engine");
  mkdirSync(folder, { recursive: true });
  const network = Object.entries(NETWORK_FILES).map(([name, text]) => ({
    source: place(join(folder, name), (draft) => {
      writeFileSync(draft, text);
      chmodSync(draft, 0o644);
    }),
    target: `/etc/${name}`,
  }));
  const bun = { source: placeBun(runtime.bun, join(folder, "bun")), target: BUN_IN_GUEST };
  return [{ source: runtime.folder, target: GUEST_PATHS.runtime }, bun, ...network];
}
