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

/** The folder, beside a slot's writable ones, that holds its changes to the root filesystem. */
export const LAYER = "layer";
/** Where a guest that measures its disk sees those changes, read-only. No folder above it can be renamed. */
export const LAYER_IN_GUEST = "/dev/sandplane-layer";

/** A range of ids as they are on disk, and the host ids that a mount shows them as. */
export type IdRange = [onDisk: number, shown: number, count: number];

export interface IdMap {
  uids: IdRange[];
  gids: IdRange[];
}

/** A host's file or folder, which must still be the one that was checked. */
export interface HostTree {
  kind: "host";
  path: string;
  /** As the caller wrote it, for errors. */
  name: string;
  device: string;
  inode: string;
  writable: boolean;
}

export interface OverlayTree {
  kind: "overlay";
  lower: string;
  /** Both are made if they are missing. */
  upper: string;
  work: string;
  /** Leaves out what the host does not let every user read. */
  publicOnly?: boolean | undefined;
}

export type Tree = HostTree | OverlayTree;
/** Only the launcher of a root daemon can mount one. */
export type MappedTree = Tree & { ids: IdMap };

export type Source =
  | Tree
  | { kind: "bind"; path: string }
  | { kind: "new"; type: string; options: Record<string, string> }
  /** One of a launch's `trees`. */
  | { kind: "handed"; fd: number };

export interface Step {
  target: string;
  source: Source;
  /** `later` leaves time to make mount points in it. */
  readOnly?: boolean | "later";
  allow?: "setuid" | "devices" | undefined;
}

/** What the entry does as pid 1, before it becomes the guest. */
export interface EntryPlan {
  /** Set where the entry starts in bare namespaces, and nothing has told the launcher its pid. */
  bare: boolean;
  /** The first is the root. */
  steps: Step[];
  /** Setuid or setgid bits that nothing in the sandbox may give a file. */
  forbiddenModes: number;
}

/** The sandbox program writes `{"child-pid": N}` to `info`, then waits on `gate` for its id map. */
export const LAUNCH_FDS = { info: 3, gate: 4, firstTree: 5 };

export interface Launch {
  argv: string[];
  /** The host uid and gid to run it as, if not the launcher's own. */
  owner?: number | undefined;
  /** Left out for a program that maps ids itself. */
  maps?: { uid: string; gid: string } | undefined;
  /** Mounted nowhere, and handed to the program as descriptors. */
  trees?: MappedTree[] | undefined;
  /** A v2 cgroup folder, or the `tasks` files of v1 cgroups with those of the launcher's own. */
  cgroup?: string | Array<{ tasks: string; home: string }> | undefined;
  /** Mounted until the guest is up. From then on only the sandbox's own mounts hold it. */
  disk?: Disk | undefined;
}

export interface LauncherMethods {
  /** Bundles a program into a file. */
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
