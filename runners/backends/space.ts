import { statfsSync } from "node:fs";

const MiB = 1024 * 1024;
/** What is kept for the sandboxes that are already there, and for the runner's own journal and spool. */
const RESERVE = { share: 0.05, leastBytes: 32 * MiB, mostBytes: 2048 * MiB, inodes: 1000 };

/** Why the filesystem that holds `base` has no room for another sandbox, if it has none. */
export function diskShortage(base: string): string | undefined {
  const { bsize, blocks, bavail, files, ffree } = statfsSync(base);
  const reserve = Math.min(RESERVE.mostBytes, Math.max(RESERVE.leastBytes, blocks * bsize * RESERVE.share));
  // A filesystem with no fixed size, or no fixed number of inodes, reports zero.
  if (blocks > 0 && bavail * bsize < reserve) {
    const [free, needed] = [Math.floor((bavail * bsize) / MiB), Math.ceil(reserve / MiB)];
    return `the runner is low on disk: ${free} MiB are free, and it takes new sandboxes from ${needed} MiB`;
  }
  return files > 0 && ffree < RESERVE.inodes ? `the runner is low on disk: ${ffree} inodes are free` : undefined;
}
