import type { Contender } from "../contender.ts";

export type Unit = "ms" | "execs/s" | "MiB/s" | "MB";

export function isRate(unit: Unit): boolean {
  return unit.endsWith("/s");
}

export type Target =
  /** At least this many times as good as the faster peer, or as the row's baseline. */
  | { against: "peer" | "baseline"; ratio: number }
  /** In the row's unit. */
  | { atMost: number };

/** One contender's part in a row. */
export interface Trial {
  /** Takes one round's samples. */
  turn(): Promise<number[]>;
  /** How far the RSS of some processes, by name, has grown in its turns, in MB. */
  growth?(): Record<string, number>;
  finish?(): Promise<void>;
}

export interface Row {
  /** What `--only` takes. */
  name: string;
  title: string;
  unit: Unit;
  target?: Target;
  /** Whether the product keeps guests started ahead. */
  pool: boolean;
  /** Contenders that take no part. */
  without?: Array<"wrangler" | "peers">;
  rounds: { full: number; quick: number };
  /** Leaves everything idle for this long before each round. */
  idleMs?: number;
  /** Sets a contender up and warms it. */
  prepare(contender: Contender): Promise<Trial>;
  /** Something other than a contender that takes turns beside them. */
  baseline?(): Promise<Trial & { name: string }>;
}
