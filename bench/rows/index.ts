import { burstCreate, coldCreate, pooledCreate } from "./create.ts";
import { idleExec, warmExec } from "./exec.ts";
import { download, smallFile, upload } from "./files.ts";
import { keystroke } from "./keystroke.ts";
import { idleMemory } from "./memory.ts";
import type { Row } from "./row.ts";
import { stdoutRate } from "./stdout.ts";
import { execThroughput } from "./throughput.ts";
import { fork, seed, snapshot } from "./trees.ts";

export const ROWS: Row[] = [
  warmExec,
  pooledCreate,
  coldCreate,
  burstCreate,
  execThroughput,
  stdoutRate,
  smallFile,
  upload,
  download,
  keystroke,
  seed,
  snapshot,
  fork,
  idleMemory,
  idleExec,
];
