import { SandplaneError } from "../../protocol/errors.ts";
import type { GuestExecMethods } from "../../protocol/guest.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Execs } from "./execs.ts";

export function execMethods(execs: Execs): Handlers<GuestExecMethods> {
  return {
    "exec.start": ({ id, process }, call) => execs.start(id, process, call),
    "exec.attach": async ({ id, from }, call) => (await execs.get(id)).sendTo(call, from),
    "exec.stdin": async ({ id, ...write }, call) => {
      const { stdin } = await execs.get(id);
      if (!stdin) throw new SandplaneError("conflict", "stdin is closed: start the exec with openStdin");
      await stdin.write(call, write);
      return null;
    },
    "exec.kill": async ({ id, signal, killId }) => {
      await execs.signal(id, signal, killId);
      return null;
    },
    "exec.forget": ({ ids }) => {
      execs.forget(ids);
      return null;
    },
  };
}
