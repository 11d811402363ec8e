import type { ExecEnd, SignalName, TerminalSize } from "./api/execs.ts";
import type { SandboxLimits } from "./api/sandboxes.ts";
import type { ArchiveMethods } from "./archive.ts";
import type { GuestCodeMethods } from "./code.ts";
import type { EditMethods } from "./edit.ts";
import type { FileMethods } from "./files.ts";
import type { Offsets, ProcessSpec, StdinFeed, StdinWrite } from "./link.ts";
import type { GuestNetworkMethods } from "./network.ts";
import type { GuestPortMethods } from "./ports.ts";
import type { TunnelMethods } from "./tunnel.ts";
import type { GuestUsageMethods } from "./usage.ts";

export const USER = { name: "user", id: 1000, home: "/home/user" } as const;
export const WORKSPACE = "/workspace";
export const ARTIFACTS = "/artifacts";
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
export const HOSTNAME = "sandbox";
/** Every image has it, as a place for mounts. */
export const MOUNTS = "/mnt";
/** All that a sandbox with a read-only root can write to disk, and all that a snapshot holds. */
export const WRITABLE_PATHS = [WORKSPACE, USER.home, "/tmp"] as const;

/** Where a backend mounts what the guest needs. Where it may, the guest detaches `socket` and `cgroup` at its start. */
export const GUEST_PATHS = {
  runtime: "/run/sandplane/runtime",
  socket: "/run/sandplane/socket",
  cgroup: "/run/sandplane/cgroup",
} as const;

/** On the host, it marks the processes of one sandbox. */
export const SLOT_VARIABLE = "SANDPLANE_SLOT";

export const GUEST_SOCKET = "guest.sock";

/** What the guest prints once it listens. */
export const GUEST_READY = "ready\n";

/** The guest's only argument, as JSON. Any process can read it. */
export interface GuestBoot {
  /**
   * In `namespaces` it is pid 1 with CAP_SYS_ADMIN, and finishes the sandbox itself. In a `container` it is pid 1 of
   * one that an engine has finished. On the `host` it is an ordinary process, and
   * `remote` is one of root's in another service's sandbox.
   */
  mode: "namespaces" | "container" | "host" | "remote";
  /** Whether execs may be root, and setuid programs work. */
  allowRoot?: boolean;
  /** The targets of the host's mounts, which are no part of its disk or its snapshots. */
  mounts?: string[];
  /** For an ordinary process: the folder that stands for `/` in file calls, if any, and the one to listen in. */
  folders?: { root: string; socket: string };
  /** The version of the cgroups under `GUEST_PATHS.cgroup`. Without them, a watchdog keeps the limits. */
  cgroups: 1 | 2 | null;
  /** Set where no filesystem enforces the disk limit. */
  measureDisk?: boolean;
}

export interface Outcome {
  end: ExecEnd;
  durationMs: number;
}

export interface GuestMethods
  extends GuestExecMethods,
    GuestCodeMethods,
    FileMethods,
    EditMethods,
    ArchiveMethods,
    TunnelMethods,
    GuestNetworkMethods,
    GuestPortMethods,
    GuestUsageMethods {
  /** The first call of each connection. Ended execs that are not in `keep` are forgotten. */
  "guest.configure": { params: { limits: SandboxLimits; keep: string[]; paused?: boolean }; result: null };
  /** How long there has been no process, or null if there is one. */
  "guest.quietMs": { params: null; result: number | null };
  /** Ends the sandbox, for a daemon that cannot do so from outside. */
  "guest.exit": { params: null; result: null };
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
  /** Sends a `ProcessList` on the data channel. */
  "exec.list": { params: null; result: null };
  /** The daemon has stored these execs' output and ends. */
  "exec.forget": { params: { ids: string[] }; result: null };
}
