import type { AddressInfo, Socket } from "node:net";
import { Signal } from "../../protocol/async.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Handlers } from "../../protocol/peer.ts";
import { TunnelChannel, type TunnelMethods } from "../../protocol/tunnel.ts";
import type { GuestContext } from "./context.ts";

/** How many may wait for the daemon to ask for them. More are dropped at once. */
const BACKLOG = 512;
const MARK = Uint8Array.of(1);

/** A guest makes no calls, so what it has for the daemon waits here for one. */
export class Waiting<Item> {
  readonly #items: Item[] = [];
  readonly #changed = new Signal();

  /** False if there is no room. */
  add(item: Item): boolean {
    if (this.#items.length >= BACKLOG) return false;
    this.#items.push(item);
    this.#changed.notify();
    return true;
  }

  /** Undefined if the call ends first. */
  async next(call: Call): Promise<Item | undefined> {
    call.onClose(() => this.#changed.notify());
    while (!call.closed && this.#items.length === 0) await this.#changed.wait();
    return call.closed ? undefined : this.#items.shift();
  }
}

const listeners = new Map<number, Listener>();

/** Takes connections for `tunnel.accept`, which finds them all under the port that it has on 127.0.0.1. */
export class Listener {
  readonly waiting = new Waiting<{ socket: Socket; opening: Uint8Array }>();
  readonly #describe: (socket: Socket) => Uint8Array;

  /** `describe` gives what a connection says on its `opened` channel. */
  constructor(describe = (_: Socket): Uint8Array => MARK) {
    this.#describe = describe;
  }

  async listen(port: number, host = "127.0.0.1"): Promise<number> {
    // Loaded here, because most sandboxes never need it and a cold create would wait for it.
    const server = process.getBuiltinModule("node:net").createServer({ allowHalfOpen: true, noDelay: true });
    server.on("connection", (socket) => {
      // Whoever carries it learns of a failure by reading or writing.
      socket.on("error", () => {});
      try {
        if (!this.waiting.add({ socket, opening: this.#describe(socket) })) socket.resetAndDestroy();
      } catch {
        socket.destroy();
      }
    });
    await new Promise<void>((resolve, reject) => server.on("error", reject).listen(port, host, resolve));
    const bound = (server.address() as AddressInfo).port;
    if (host === "127.0.0.1") listeners.set(bound, this);
    return bound;
  }
}

/** Copies both ways, until each side has ended. */
export async function carry(socket: Socket, call: Call, opening: Uint8Array = MARK): Promise<void> {
  const outward = async (): Promise<void> => {
    await call.send(TunnelChannel.opened, opening);
    for await (const bytes of socket.iterator({ destroyOnReturn: false })) await call.send(TunnelChannel.data, bytes);
    await call.send(TunnelChannel.ended, MARK);
  };
  const inward = async (): Promise<void> => {
    for await (const { bytes } of call) {
      await new Promise((resolve, reject) => socket.write(bytes, (error) => (error ? reject(error) : resolve(null))));
    }
    await new Promise<void>((resolve) => socket.end(resolve));
  };
  // A stream that was cut short must not look complete.
  call.onClose(() => (socket.writableEnded || socket.destroyed ? socket.destroy() : socket.resetAndDestroy()));
  await Promise.race([Promise.all([outward(), inward()]), call.result]);
}

export function tunnelMethods(_context: GuestContext): Handlers<TunnelMethods> {
  return {
    "tunnel.listen": async ({ port }) => ({ port: listeners.has(port) ? port : await new Listener().listen(port) }),
    "tunnel.accept": async ({ port }, call) => {
      const listener = listeners.get(port);
      if (!listener) throw new SandplaneError("not_found", `the guest does not listen on port ${port}`);
      const next = await listener.waiting.next(call);
      if (next) await carry(next.socket, call, next.opening);
      return null;
    },
  };
}
