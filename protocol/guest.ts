import type { ExecEnd, SignalName, TerminalSize } from "./api/execs.ts";
import type { SandboxLimits } from "./api/sandboxes.ts";
import type { ArchiveMethods } from "./archive.ts";
import type { FileMethods } from "./files.ts";
import type { Offsets, ProcessSpec, StdinFeed, StdinWrite } from "./link.ts";
import type { TunnelMethods } from "./tunnel.ts";

export const USER = { name: "user", id: 1000, home: "/home/user" } as const;
export const WORKSPACE = "/workspace";
export const ARTIFACTS = "/artifacts";
/** All that a sandbox can write to disk. */
export const WRITABLE_PATHS = [WORKSPACE, USER.home, "/tmp"] as const;

/** Where a backend mounts what the guest needs. The guest detaches `socket` and `cgroup` before any exec. */
export const GUEST_PATHS = {
  runtime: "/run/sandplane/bun",
  script: "/run/sandplane/guest.js",
  socket: "/run/sandplane/socket",
  cgroup: "/run/sandplane/cgroup",
} as const;

export const GUEST_SOCKET = "guest.sock";

/** What the guest prints once it listens. */
export const GUEST_READY = "ready\n";

/** The guest's only argument, as JSON. Any process can read it. */
export interface GuestBoot {
  /** The version of the cgroups under `GUEST_PATHS.cgroup`. Without them, a watchdog keeps the limits. */
  cgroups: 1 | 2 | null;
  /** Set where no filesystem enforces the disk limit. */
  measureDisk?: boolean;
}

export interface Outcome {
  end: ExecEnd;
  durationMs: number;
}

export interface GuestMethods extends GuestExecMethods, FileMethods, ArchiveMethods, TunnelMethods {
  /** The first call of each connection. Ended execs that are not in `keep` are forgotten. */
  "guest.configure": { params: { limits: SandboxLimits; keep: string[]; paused?: boolean }; result: null };
  /** How long there has been no process, or null if there is one. */
  "guest.quietMs": { params: null; result: number | null };
  "guest.setPaused": { params: { paused: boolean }; result: null };
}

export interface GuestExecMethods {
  /** Takes stdin as its input, and sends the output. */
  "exec.start": { params: { id: string; process: ProcessSpec }; result: Outcome };
  "exec.attach": { params: { id: string; from: Offsets }; result: Outcome };
  "exec.stdin": { params: { id: string } & StdinWrite; result: null };
  "exec.feed": { params: { id: string } & StdinFeed; result: null };
  "exec.resize": { params: { id: string; size: TerminalSize }; result: null };
  "exec.kill": { params: { id: string; signal: SignalName; killId: string }; result: null };
  /** The daemon has stored these execs' output and ends. */
  "exec.forget": { params: { ids: string[] }; result: null };
}
