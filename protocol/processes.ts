// A process is an exec that was started with a listing: it can be listed, and named by its pid or its tag.
import { z } from "zod";
import { ExecEnd, ExecId } from "./api/execs.ts";
import type { ExecRef, ProcessSpec } from "./link.ts";
import type { Payer } from "./usage.ts";

const Pid = z.int().min(1).max(0x7fffffff);
const Size = z.int().min(0);

export const Position = z.object({ stdout: Size, stderr: Size });
export type Position = z.infer<typeof Position>;

/** What a list shows of the request. The values of its variables stay in the guest's memory. */
export interface Listing {
  tag?: string | undefined;
  cwd?: string | undefined;
  envNames: string[];
}

export interface ProcessRef {
  sandboxId: string;
  selector: { pid: number } | { tag: string };
  /** If given, the call fails unless the process has a terminal, or has none. */
  terminal?: boolean;
}

export type ExecTarget = ExecRef | ProcessRef;

export const ProcessList = z.array(
  z.object({
    pid: Pid,
    tag: z.string().optional(),
    argv: z.array(z.string()),
    cwd: z.string().optional(),
    env: z.record(z.string(), z.string()),
  }),
);
export type ProcessList = z.infer<typeof ProcessList>;

/** From the guest, on the data channel of an exec that has a listing, before any output. */
export const Spawned = z.object({ pid: Pid });

export const Begun = z.object({ id: ExecId, pid: Pid, terminal: z.boolean(), from: Position });
export type Begun = z.infer<typeof Begun>;

export const Ended = z.object({ end: ExecEnd, withSandbox: z.boolean() });
export type Ended = z.infer<typeof Ended>;

export type Follow =
  | ProcessRef
  | (ExecRef & { from: Position })
  | (ExecRef & { process: ProcessSpec & { listing: Listing }; payer: Payer });

export interface RunnerProcessMethods {
  /**
   * Starts or finds a process, and sends `Begun`, the output and `Ended`, the first and last on the data channel.
   * Its input is the positions that the client has reached, a frame each, and ends once the client has had the end.
   * One that is found by its selector is sent from the furthest such position.
   */
  "process.follow": { params: Follow; result: null };
  /** Fails unless it runs. */
  "process.find": { params: ProcessRef; result: null };
  /** Sends a `ProcessList` on the data channel. */
  "process.list": { params: { sandboxId: string }; result: null };
}
