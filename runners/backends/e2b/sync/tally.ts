import { SandplaneError } from "../../../../protocol/errors.ts";
import type { Entry, SyncLimits } from "./side.ts";

/** Returns what counts entries, and throws once they pass a limit. */
export function tally({ syncMb, syncFiles }: SyncLimits, where: string): (entry: Entry) => void {
  let [files, bytes] = [0, 0];
  return ({ size }) => {
    bytes += size;
    const passed =
      (++files > syncFiles && `${syncFiles} files (e2b.syncFiles)`) ||
      (bytes > syncMb * 2 ** 20 && `${syncMb} MB (e2b.syncMb)`);
    if (passed) throw new SandplaneError("too_large", `${where} it holds more than ${passed}`);
  };
}
