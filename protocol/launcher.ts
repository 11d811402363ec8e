/** A filesystem in a file, which holds all that one sandbox can write. */
export interface Disk {
  file: string;
  /** An empty folder. Removing it from outside the launcher's mount namespace also unmounts the disk there. */
  mountPoint: string;
  /** Makes the file, with this much usable space. */
  createMb?: number | undefined;
  /** Each is made if the disk lacks it. */
  folders: Array<{ name: string; mode: number }>;
  folderOwner: number;
}

export interface Launch {
  /** The sandbox program writes `{"child-pid": N}` to descriptor 3, then waits on descriptor 4 for its id map. */
  argv: string[];
  /** The host uid and gid to run it as, if not the launcher's own. */
  owner?: number | undefined;
  uidMap: string;
  gidMap: string;
  /** A v2 cgroup folder, or the `tasks` files of v1 cgroups with those of the launcher's own. */
  cgroup?: string | Array<{ tasks: string; home: string }> | undefined;
  /** Mounted until the guest is up. From then on only the sandbox's own mounts hold it. */
  disk?: Disk | undefined;
}

export interface LauncherMethods {
  /** Bundles the guest into a file. */
  bundle: { params: { entry: string; outfile: string }; result: null };
  /** Makes host paths reachable for other uids, and returns where each now is. */
  stage: { params: { paths: string[] }; result: string[] };
  /** Removes a folder that a sandbox has written to, whatever its depth and modes. */
  remove: { params: { path: string }; result: null };
  /** Mounts a disk for long enough to say whether its folders are empty. */
  inspect: { params: Disk; result: { empty: boolean } };
  /** Answers with the host pids of the guest and of its parent, once the guest listens. */
  launch: { params: Launch; result: { pid: number; parentPid: number } };
}
