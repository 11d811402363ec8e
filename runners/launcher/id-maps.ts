import { openSync, writeFileSync } from "node:fs";
import type { IdMap, IdRange } from "../../protocol/launcher.ts";

const lines = (ranges: IdRange[]): string => ranges.map((range) => range.join(" ")).join("\n");

/** Opens a user namespace with this map, which is how a mount takes one. Only a process with one thread can make it. */
export async function openIdMap({ uids, gids }: IdMap): Promise<number> {
  const holder = Bun.spawn({
    cmd: ["unshare", "--user", "sh", "-c", "echo; read -r _"],
    cwd: "/",
    env: { PATH: process.env.PATH },
    stdio: ["pipe", "pipe", "pipe"],
  });
  try {
    if ((await holder.stdout.getReader().read()).done) throw new Error((await holder.stderr.text()).trim());
    writeFileSync(`/proc/${holder.pid}/uid_map`, lines(uids));
    writeFileSync(`/proc/${holder.pid}/gid_map`, lines(gids));
    return openSync(`/proc/${holder.pid}/ns/user`, "r");
  } finally {
    await holder.stdin.end();
  }
}
