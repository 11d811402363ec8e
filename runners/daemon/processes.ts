import { toBytes, toText } from "../../protocol/bytes.ts";
import { type Call, Channel, relay } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecRef } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import { type Begun, type Ended, type Follow, Position, type RunnerProcessMethods } from "../../protocol/processes.ts";
import { type ExecLog, STREAMS } from "./exec-log.ts";
import type { Execs } from "./execs.ts";
import type { Sandboxes } from "./sandboxes.ts";
import type { ProcessRecord } from "./store.ts";

const json = (value: Begun | Ended): Uint8Array => toBytes(JSON.stringify(value));

/** Without the move, a process that nobody has read for long could never be followed again. */
function resumeFrom(exec: ExecLog, process: ProcessRecord): Position {
  if (STREAMS.every((stream) => process.delivered[stream] >= exec.spools[stream].firstOffset)) return process.delivered;
  process.delivered = exec.lengths;
  const lost = `more than ${LIMITS.spoolBytes} bytes went unread, or they have expired`;
  throw new SandplaneError("output_dropped", `${lost}: connect again for the output from now on`);
}

/** What the control plane can ask about processes. */
export function processMethods(sandboxes: Sandboxes, execs: Execs): Handlers<RunnerProcessMethods> {
  async function find(params: Follow): Promise<ExecLog> {
    if ("selector" in params) return execs.get(execs.resolve(params, "or unread"));
    const ref = { sandboxId: params.sandboxId, id: params.id };
    return "process" in params ? execs.start(ref, params.process, new Uint8Array(), params.payer) : execs.get(ref);
  }

  async function takePositions(call: Call, ref: ExecRef, exec: ExecLog, process: ProcessRecord): Promise<void> {
    for await (const { bytes } of call) {
      const reached = Position.parse(JSON.parse(toText(bytes)));
      for (const stream of STREAMS) process.delivered[stream] = Math.max(process.delivered[stream], reached[stream]);
      execs.keepSoon(exec);
    }
    execs.tableOf(ref.sandboxId)?.forget(ref.id);
  }

  async function follow(params: Follow, call: Call): Promise<null> {
    const exec = await find(params);
    const run = sandboxes.find(params.sandboxId)?.run;
    await exec.spawned();
    const { sandboxId, id, end } = exec.record;
    const process = execs.tableOf(sandboxId)?.get(id) ?? exec.record.process;
    if (end?.reason === "spawn_failed") throw new SandplaneError("invalid", end.message);
    if (!process?.pid) throw new SandplaneError("conflict", `exec ${id} ended (${end?.reason}) before it had a pid`);
    const given = "from" in params ? params.from : { stdout: 0, stderr: 0 };
    const from = { ...("selector" in params ? resumeFrom(exec, process) : given) };
    const taken = takePositions(call, { sandboxId, id }, exec, process).catch(() => call.cancel());
    const sending = exec.sendOutput(call, from, true, json({ id, pid: process.pid, terminal: process.terminal, from }));
    const report = await (run?.use(sending) ?? sending);
    const withSandbox = report.end?.reason === "killed" && (!run || run.ending === "killed");
    if (report.end) await call.send(Channel.data, json({ end: report.end, withSandbox }));
    await taken;
    return null;
  }

  return {
    "process.follow": follow,
    "process.find": (ref) => {
      execs.resolve(ref);
      return null;
    },
    "process.list": ({ sandboxId }, call) => {
      const run = sandboxes.running(sandboxId);
      return run.use(relay(call, run.peer.open("exec.list", null)));
    },
  };
}
