import { toBytes } from "../../protocol/bytes.ts";
import { Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { GuestExecMethods } from "../../protocol/guest.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Execs } from "./execs.ts";
import type { Stdin } from "./stdin.ts";

export function execMethods(execs: Execs): Handlers<GuestExecMethods> {
  async function stdinOf(id: string): Promise<Stdin> {
    const { stdin } = await execs.get(id);
    if (!stdin) throw new SandplaneError("conflict", "stdin is closed: start the exec with openStdin");
    return stdin;
  }

  return {
    "exec.start": ({ id, process }, call) => execs.start(id, process, call),
    "exec.attach": async ({ id, from }, call) => (await execs.get(id)).sendTo(call, from),
    "exec.stdin": async ({ id, ...write }, call) => {
      await (await stdinOf(id)).write(call, write);
      return null;
    },
    "exec.feed": async ({ id, ...feed }, call) => {
      await (await stdinOf(id)).feed(call, feed);
      return null;
    },
    "exec.resize": async ({ id, size }) => {
      const { terminal } = await execs.get(id);
      if (!terminal) throw new SandplaneError("conflict", `exec ${id} has no terminal: start it with pty`);
      if (!terminal.resize(size)) throw new SandplaneError("conflict", `exec ${id} has ended`);
      return null;
    },
    "exec.kill": async ({ id, signal, killId }) => {
      await execs.signal(id, signal, killId);
      return null;
    },
    "exec.list": (_, call) => call.send(Channel.data, toBytes(JSON.stringify(execs.list()))).then(() => null),
    "exec.forget": ({ ids }) => {
      execs.forget(ids);
      return null;
    },
  };
}
