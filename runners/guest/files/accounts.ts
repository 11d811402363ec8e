import { constants, fstatSync } from "node:fs";
import { USER } from "../../../protocol/guest.ts";
import { boot } from "../boot.ts";
import { closing, find } from "./paths.ts";
import { readInto, reopen } from "./system.ts";

const MOST_BYTES = 256 * 1024;
const FRESH_MS = 1000;

/** The sandbox's root can make the table anything, so it may well give no names. */
function readTable(path: string): Map<number, string> {
  try {
    return closing(find(path), (found) => {
      const stats = fstatSync(found);
      if (!stats.isFile()) return new Map();
      const bytes = Buffer.alloc(Math.min(stats.size + 1, MOST_BYTES));
      const length = closing(reopen(found, constants.O_RDONLY), (fd) => readInto(fd, bytes, 0));
      const rows = [...bytes.toString("utf8", 0, length).matchAll(/^([^:\n]{1,64}):[^:\n]*:(\d+):/gm)];
      return new Map(rows.reverse().map(([, name = "", id]) => [Number(id), name]));
    });
  } catch {
    return new Map();
  }
}

function namer(path: string, idOnHost: number | undefined): (id: number) => string {
  let table = new Map<number, string>();
  let readAt = -Infinity;
  return (id) => {
    if (id === (boot.mode === "host" ? idOnHost : USER.id)) return USER.name;
    if (performance.now() - readAt > FRESH_MS) [table, readAt] = [readTable(path), performance.now()];
    return table.get(id) ?? (id === 0 ? "root" : String(id));
  };
}

export const ownerName = namer("/etc/passwd", process.getuid?.());
export const groupName = namer("/etc/group", process.getgid?.());
