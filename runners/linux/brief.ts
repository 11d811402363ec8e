/** In the socket's folder. Unlike the guest's argument, it can change between two starts of one container. */
export const BRIEF_FILE = "brief.json";

/** With a writable root, it is a mount of its own. */
export const HOMES = "/home";

/** What an engine's backend tells the guest of a container. */
export interface Brief {
  /** Which limits the kernel keeps for the container as a whole, guest included. */
  kernel: { cpus: boolean; memoryMb: boolean; pids: boolean };
  /** Whether the kernel counts a uid's processes in this container apart from those in others. */
  ownUsers: boolean;
  gvisor: boolean;
  /** Folders that must be the user's, and that the daemon could not make so. */
  handOver: string[];
  /** The `DEVICE:INODE` that must be at each target. */
  mounted: Record<string, string>;
  /** With a writable root: what has changed in it since this time is the sandbox's own. */
  rootSinceMs?: number | undefined;
}
