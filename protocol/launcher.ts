export interface Launch {
  /** The sandbox program writes `{"child-pid": N}` to descriptor 3, then waits on descriptor 4 for its id map. */
  argv: string[];
  /** The host uid and gid to run it as, if not the launcher's own. */
  owner?: number | undefined;
  uidMap: string;
  gidMap: string;
  /** A v2 cgroup folder, or the `tasks` files of v1 cgroups with those of the launcher's own. */
  cgroup?: string | Array<{ tasks: string; home: string }> | undefined;
}

export interface LauncherMethods {
  /** Bundles the guest into a file. */
  bundle: { params: { entry: string; outfile: string }; result: null };
  /** Makes host paths reachable for other uids, and returns where each now is. */
  stage: { params: { paths: string[] }; result: string[] };
  /** Removes a folder that a sandbox has written to, whatever its depth and modes. */
  remove: { params: { path: string }; result: null };
  /** Answers with the host pids of the guest and of its parent, once the guest listens. */
  launch: { params: Launch; result: { pid: number; parentPid: number } };
}
