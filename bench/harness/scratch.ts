import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defer } from "./cleanup.ts";

let root: string | undefined;

/** This run's temporary folder. */
export function scratchRoot(): string {
  if (root) return root;
  const path = mkdtempSync(join(tmpdir(), "sandplane-bench-"));
  defer(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  // Sandboxes run as other users, who must be able to pass through.
  chmodSync(path, 0o711);
  root = path;
  return path;
}

export function scratchFolder(name: string, mode = 0o700): string {
  const path = join(scratchRoot(), name);
  mkdirSync(path, { mode });
  return path;
}
