import type { AddressInfo, Socket } from "node:net";
import { Signal } from "../../protocol/async.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Handlers } from "../../protocol/peer.ts";
import { TunnelChannel, type TunnelMethods } from "../../protocol/tunnel.ts";
import type { GuestContext } from "./context.ts";

/** Connections that the daemon has not asked for yet. More are closed at once. */
const BACKLOG = 128;
const MARK = Uint8Array.of(1);

interface Listener {
  waiting: Socket[];
  changed: Signal;
}

async function listen(port: number, { waiting, changed }: Listener): Promise<number> {
  // Loaded here, because most sandboxes never need it and a cold create would wait for it.
  const server = process.getBuiltinModule("node:net").createServer({ allowHalfOpen: true, noDelay: true });
  server.on("connection", (socket) => {
    // Whoever carries it learns of a failure by reading or writing.
    socket.on("error", () => {});
    if (waiting.length < BACKLOG) waiting.push(socket);
    else socket.destroy();
    changed.notify();
  });
  await new Promise<void>((resolve, reject) => server.on("error", reject).listen(port, "127.0.0.1", resolve));
  return (server.address() as AddressInfo).port;
}

/** Copies both ways, until each side has ended. */
export async function carry(socket: Socket, call: Call): Promise<void> {
  const outward = async (): Promise<void> => {
    await call.send(TunnelChannel.opened, MARK);
    for await (const bytes of socket.iterator({ destroyOnReturn: false })) await call.send(TunnelChannel.data, bytes);
    await call.send(TunnelChannel.ended, MARK);
  };
  const inward = async (): Promise<void> => {
    for await (const { bytes } of call) {
      await new Promise((resolve, reject) => socket.write(bytes, (error) => (error ? reject(error) : resolve(null))));
    }
    await new Promise<void>((resolve) => socket.end(resolve));
  };
  call.onClose(() => socket.destroy());
  await Promise.race([Promise.all([outward(), inward()]), call.result]);
}

export function tunnelMethods(_context: GuestContext): Handlers<TunnelMethods> {
  const listeners = new Map<number, Listener>();
  return {
    "tunnel.listen": async ({ port }) => {
      if (listeners.has(port)) return { port };
      const listener: Listener = { waiting: [], changed: new Signal() };
      const bound = await listen(port, listener);
      listeners.set(bound, listener);
      return { port: bound };
    },
    "tunnel.accept": async ({ port }, call) => {
      const listener = listeners.get(port);
      if (!listener) throw new SandplaneError("not_found", `the guest does not listen on port ${port}`);
      call.onClose(() => listener.changed.notify());
      while (!call.closed && listener.waiting.length === 0) await listener.changed.wait();
      if (!call.closed) await carry(listener.waiting.shift() as Socket, call);
      return null;
    },
  };
}
