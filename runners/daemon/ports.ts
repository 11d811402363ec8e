import { type Call, relay } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Handlers } from "../../protocol/peer.ts";
import { PORT_LIMITS, type PortRef, type RunnerPortMethods, refuseHostPorts } from "../../protocol/ports.ts";
import { passRequest } from "./ports/request.ts";
import { passSocket } from "./ports/socket.ts";
import type { Run } from "./run.ts";
import type { Sandboxes } from "./sandboxes.ts";

export function portMethods(sandboxes: Sandboxes): Handlers<RunnerPortMethods> {
  const open = new WeakMap<Run, number>();
  const count = (run: Run, change: number): unknown => open.set(run, (open.get(run) ?? 0) + change);

  const connecting =
    <Params extends PortRef>(use: (call: Call, connection: Call, params: Params) => Promise<unknown>) =>
    async (params: Params, call: Call): Promise<null> => {
      const sandbox = sandboxes.get(params.sandboxId);
      refuseHostPorts(sandbox.record.setup.isolation);
      await sandbox.settled();
      const run = sandboxes.running(params.sandboxId);
      if ((open.get(run) ?? 0) >= PORT_LIMITS.connections)
        throw new SandplaneError("rate_limited", `a sandbox takes at most ${PORT_LIMITS.connections} connections`, {
          retryAfterMs: 1000,
        });
      const connection = run.peer.open("port.connect", { port: params.port });
      call.onClose(() => connection.cancel());
      count(run, 1);
      await run.use(use(call, connection, params)).finally(() => count(run, -1));
      return null;
    };

  return {
    "port.connect": connecting(relay),
    "port.request": connecting(passRequest),
    "port.socket": connecting(passSocket),
  };
}
