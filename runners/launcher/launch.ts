import { closeSync, openSync, writeFileSync } from "node:fs";
import { GUEST_READY } from "../../protocol/guest.ts";
import type { Launch, LauncherMethods } from "../../protocol/launcher.ts";
import { spawnWithin } from "../linux/hop.ts";
import { libc } from "../linux/libc.ts";
import { openPipe, readPipe } from "../linux/pipe.ts";
import { withDisk } from "./disk.ts";

const SIGKILL = 9;

type Launched = LauncherMethods["launch"]["result"];

function spawn({ argv, owner, cgroup }: Launch, stdio: [number, number, number, number]): Bun.Subprocess {
  const hops = (Array.isArray(cgroup) ? cgroup : []).map(({ tasks, home }) => ({
    there: openSync(tasks, "w"),
    home: openSync(home, "w"),
  }));
  try {
    return spawnWithin(hops, () =>
      Bun.spawn({
        cmd: argv,
        cwd: "/",
        // Whatever the first process inherits can be read inside, at /proc/1/environ.
        env: {},
        stdio: ["ignore", ...stdio],
        // Its own session, so that it outlives the daemon and ignores the daemon's terminal.
        detached: true,
        ...(owner !== undefined && { uid: owner, gid: owner }),
        ...(typeof cgroup === "string" && { cgroup }),
      }),
    );
  } finally {
    for (const fd of hops.flatMap(({ there, home }) => [there, home])) closeSync(fd);
  }
}

function writeIdMaps(pid: number, { owner, uidMap, gidMap }: Launch): void {
  // The kernel lets an ordinary user map a group only once dropping groups is ruled out.
  if (owner === undefined) writeFileSync(`/proc/${pid}/setgroups`, "deny");
  writeFileSync(`/proc/${pid}/uid_map`, uidMap);
  writeFileSync(`/proc/${pid}/gid_map`, gidMap);
}

async function start(request: Launch): Promise<Launched> {
  const [log, info, gate] = [openPipe("read"), openPipe("read"), openPipe("write")];
  const said = readPipe(log.ours, (text) => text.endsWith(GUEST_READY));
  const told = readPipe(info.ours, (text) => text.endsWith("}\n"));
  let parent: Bun.Subprocess | undefined;
  let pid: number | undefined;
  try {
    try {
      parent = spawn(request, [log.theirs, log.theirs, info.theirs, gate.theirs]);
    } finally {
      for (const { theirs } of [log, info, gate]) libc.close(theirs);
    }
    pid = JSON.parse((await told) || "{}")["child-pid"];
    if (pid) writeIdMaps(pid, request);
  } catch (error) {
    if (pid) libc.kill(pid, SIGKILL);
    parent?.kill(SIGKILL);
    throw error;
  } finally {
    libc.close(gate.ours);
  }
  const text = await said;
  if (pid && text.endsWith(GUEST_READY)) return { pid, parentPid: parent.pid };
  throw new Error(text.trim().slice(-1000) || `${request.argv[0]} exited with ${await parent.exited}`);
}

export function launch(request: Launch): Promise<Launched> {
  return request.disk ? withDisk(request.disk, () => start(request)) : start(request);
}
