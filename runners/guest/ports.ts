import { dlopen } from "bun:ffi";
import { readdirSync } from "node:fs";
import type { Socket } from "node:net";
import { withDeadline } from "../../protocol/async.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Handlers } from "../../protocol/peer.ts";
import { type GuestPortMethods, refuseHostPorts } from "../../protocol/ports.ts";
import { boot } from "./boot.ts";
import type { GuestContext } from "./context.ts";
import { carry } from "./tunnel.ts";

const LOOPBACK = ["127.0.0.1", "::1"];
const CONNECT_MS = 10_000;
const [SOL_SOCKET, SO_ACCEPTCONN, AF_INET, AF_INET6] = [1, 30, 2, 10];

const SOCKET_CALLS = {
  getsockname: { args: ["i32", "ptr", "ptr"], returns: "i32" },
  getsockopt: { args: ["i32", "i32", "i32", "ptr", "ptr"], returns: "i32" },
} as const;
let sockets: ReturnType<typeof dlopen<typeof SOCKET_CALLS>> | undefined;

/** Asks the kernel, so that it holds for every listener of the guest, whichever feature made it. */
function isOwnListener(port: number): boolean {
  sockets ??= dlopen("libc.so.6", SOCKET_CALLS);
  const { getsockname, getsockopt } = sockets.symbols;
  const [listens, address] = [new Int32Array(1), Buffer.alloc(128)];
  return readdirSync("/proc/self/fd").some((name) => {
    const fd = Number(name);
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, listens, Uint32Array.of(4)) !== 0 || !listens[0]) return false;
    getsockname(fd, address, Uint32Array.of(address.length));
    return [AF_INET, AF_INET6].includes(address.readUInt16LE(0)) && address.readUInt16BE(2) === port;
  });
}

/** Undefined if the connection is refused. */
async function dial(host: string, port: number): Promise<Socket | undefined> {
  if (isOwnListener(port)) throw new SandplaneError("forbidden", `port ${port} is Sandplane's own, not an app's`);
  const socket = process.getBuiltinModule("node:net").connect({ host, port, allowHalfOpen: true, noDelay: true });
  const made = new Promise<Socket | undefined>((resolve) => {
    socket.on("connect", () => resolve(socket)).on("error", () => resolve(undefined));
  });
  return withDeadline(made, CONNECT_MS, () => {
    socket.destroy();
    return new SandplaneError("conflict", `what listens on port ${port} takes no more connections`);
  });
}

export function portMethods(_context: GuestContext): Handlers<GuestPortMethods> {
  return {
    "port.connect": async ({ port }, call) => {
      refuseHostPorts(boot.mode);
      for (const host of LOOPBACK) {
        const socket = await dial(host, port);
        if (!socket) continue;
        await carry(socket, call).catch(() => {
          throw new SandplaneError("conflict", `the connection to port ${port} was reset`);
        });
        return null;
      }
      throw new SandplaneError("conflict", `nothing listens on port ${port} in the sandbox`);
    },
  };
}
