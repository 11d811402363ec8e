import { closeSync, openSync, writeFileSync } from "node:fs";
import { GUEST_READY } from "../../protocol/guest.ts";
import { LAUNCH_FDS, type Launch, type LauncherMethods } from "../../protocol/launcher.ts";
import { spawnWithin } from "../linux/hop.ts";
import { check, libc } from "../linux/libc.ts";
import { openPipe, readPipe } from "../linux/pipe.ts";
import { withDisk } from "./disk.ts";
import { openTrees } from "./trees.ts";

const SIGKILL = 9;
const F_DUPFD_CLOEXEC = 1030;

type Launched = LauncherMethods["launch"]["result"];

function spawn({ argv, owner, cgroup }: Launch, stdio: [number, number, ...number[]]): Bun.Subprocess {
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

function writeIdMaps(pid: number, { owner, maps }: Launch): void {
  if (!maps) return;
  // The kernel lets an ordinary user map a group only once dropping groups is ruled out.
  if (owner === undefined) writeFileSync(`/proc/${pid}/setgroups`, "deny");
  writeFileSync(`/proc/${pid}/uid_map`, maps.uid);
  writeFileSync(`/proc/${pid}/gid_map`, maps.gid);
}

/** Each is a program that is starting a guest, and the leader of its process group. */
const underWay = new Set<number>();
const abandon = (leader: number): void => void libc.kill(-leader, SIGKILL);

process.on("exit", () => underWay.forEach(abandon));

function spawnWith(request: Launch, log: number, info: number, gate: number, trees: number[]): Bun.Subprocess {
  const opened: number[] = [];
  try {
    // Open for reading too. If the launcher died, a broken pipe would end bubblewrap, and its child would wait for ever.
    opened.push(openSync(`/proc/self/fd/${info}`, "r+"));
    // The child's descriptors are put in place one by one, so none of ours may have the number of another.
    const above = LAUNCH_FDS.firstTree + trees.length;
    for (const fd of [gate, ...trees])
      opened.push(check(libc.fcntl(fd, F_DUPFD_CLOEXEC, above), "copying a descriptor"));
    return spawn(request, [log, log, ...opened]);
  } finally {
    for (const fd of opened) libc.close(fd);
  }
}

async function start(request: Launch): Promise<Launched> {
  const trees = await openTrees(request.trees ?? []);
  const [log, info, gate] = [openPipe("read"), openPipe("read"), openPipe("write")];
  const said = readPipe(log.ours, (text) => text.endsWith(GUEST_READY));
  const told = readPipe(info.ours, (text) => text.endsWith("}\n"));
  let parent: Bun.Subprocess | undefined;
  let pid: number | undefined;
  try {
    try {
      parent = spawnWith(request, log.theirs, info.theirs, gate.theirs, trees);
      underWay.add(parent.pid);
    } finally {
      for (const fd of [log.theirs, info.theirs, gate.theirs, ...trees]) libc.close(fd);
    }
    pid = JSON.parse((await told) || "{}")["child-pid"];
    if (pid) writeIdMaps(pid, request);
  } catch (error) {
    if (parent && underWay.delete(parent.pid)) abandon(parent.pid);
    throw error;
  } finally {
    libc.close(gate.ours);
  }
  const text = await said;
  underWay.delete(parent.pid);
  if (pid && text.endsWith(GUEST_READY)) return { pid, parentPid: parent.pid };
  throw new Error(text.trim().slice(-1000) || `${request.argv[0]} exited with ${await parent.exited}`);
}

export function launch(request: Launch): Promise<Launched> {
  return request.disk ? withDisk(request.disk, () => start(request)) : start(request);
}
