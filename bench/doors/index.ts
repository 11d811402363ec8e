import type { Contender } from "../contender.ts";
import { pooledCreate } from "../rows/create.ts";
import { warmExec } from "../rows/exec.ts";
import { smallFile } from "../rows/files.ts";
import type { Row, Target } from "../rows/row.ts";
import { stdoutOf } from "../rows/stdout.ts";
import { e2bDoor } from "./e2b.ts";
import { mcpDoor } from "./mcp.ts";
import { rhemaDoor } from "./rhema.ts";

const NEAR_NATIVE: Target = { against: "peer", ratio: 1 / 1.5 };
const { target: _, ...create } = pooledCreate;

export const DOOR_ROWS: Row[] = [
  { ...warmExec, title: "warm exec of `true` in bash", target: NEAR_NATIVE },
  create,
  { ...smallFile, target: NEAR_NATIVE },
  stdoutOf(100),
];

/** Each front door by its bare wire protocol, with the native API as their peer. All run commands in bash. */
export function doorsOf(native: Contender): Contender[] {
  const { token = "" } = native.http;
  const exec: Contender["exec"] = (sandbox, argv) => native.exec(sandbox, ["bash", "-c", argv.join(" ")]);
  return [
    e2bDoor(native, token),
    mcpDoor(native),
    rhemaDoor(native, token),
    { ...native, name: "native", kind: "peer", exec },
  ];
}
