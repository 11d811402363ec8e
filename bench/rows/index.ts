import { burstCreate, coldCreate, pooledCreate } from "./create.ts";
import { idleExec, warmExec } from "./exec.ts";
import { idleMemory } from "./memory.ts";
import type { Row } from "./row.ts";
import { stdoutRate } from "./stdout.ts";
import { execThroughput } from "./throughput.ts";

export const ROWS: Row[] = [
  warmExec,
  pooledCreate,
  coldCreate,
  burstCreate,
  execThroughput,
  stdoutRate,
  idleMemory,
  idleExec,
];
