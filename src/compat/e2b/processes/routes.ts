import type { SignalName } from "../../../../protocol/api/execs.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { killExec, resizeExec } from "../../../execs/execs.ts";
import { followProcess, listProcesses } from "../../../execs/processes.ts";
import type { DoorRoute } from "../../door.ts";
import { clientStream, serverStream, unary } from "../connect.ts";
import { eventsOf } from "./events.ts";
import { closeStdin, sendInput, streamInput } from "./input.ts";
import { Empty, Selected, SendInput, SendSignal, Start, StreamInput, Update } from "./messages.ts";
import { refOf } from "./selector.ts";
import { start } from "./start.ts";

const SERVICE = "/process.Process";
const CHANGE = { scope: "exec", kind: "change" } as const;

const SIGNALS = new Map<string | number, SignalName>([
  ["SIGNAL_SIGKILL", "SIGKILL"],
  ["SIGNAL_SIGTERM", "SIGTERM"],
  [9, "SIGKILL"],
  [15, "SIGTERM"],
]);

export const e2bProcessRoutes: DoorRoute[] = [
  serverStream({ path: `${SERVICE}/Start`, action: "exec.start", ...CHANGE, request: Start }, start),
  serverStream(
    { path: `${SERVICE}/Connect`, action: "exec.attach", scope: "exec", kind: "read", request: Selected },
    async (input) => eventsOf(await followProcess(input.caller, refOf(input, input.message.process)), false),
  ),
  unary(
    // It shows the variables that a process was given, which only who may run commands could otherwise see.
    { path: `${SERVICE}/List`, action: "exec.list", scope: "exec", kind: "look", request: Empty },
    async ({ caller, sandboxId }) => ({
      processes: (await listProcesses(caller, sandboxId)).map(({ pid, tag, argv: [cmd, ...args], env: envs, cwd }) => ({
        pid,
        tag,
        config: { cmd, args, envs, cwd },
      })),
    }),
  ),
  unary({ path: `${SERVICE}/SendInput`, action: "exec.stdin", ...CHANGE, request: SendInput }, sendInput),
  clientStream({ path: `${SERVICE}/StreamInput`, action: "exec.stdin", ...CHANGE, request: StreamInput }, streamInput),
  unary({ path: `${SERVICE}/CloseStdin`, action: "exec.stdin", ...CHANGE, request: Selected }, closeStdin),
  unary({ path: `${SERVICE}/SendSignal`, action: "exec.kill", ...CHANGE, request: SendSignal }, (input) => {
    const signal = SIGNALS.get(input.message.signal);
    if (!signal) throw new SandplaneError("not_supported", `invalid signal: ${input.message.signal}`);
    return killExec(input.caller, refOf(input, input.message.process, { signal }), signal);
  }),
  unary({ path: `${SERVICE}/Update`, action: "exec.resize", ...CHANGE, request: Update }, async (input) => {
    const { process, pty } = input.message;
    if (pty) await resizeExec(input.caller, { ...refOf(input, process), terminal: true }, pty.size);
  }),
];
