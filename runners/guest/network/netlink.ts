// Netlink's own numbers are in the host's order, which is little-endian wherever a guest runs.
import { check, libc } from "../../linux/libc.ts";
import { socketCalls } from "./sockets.ts";

export const PROTOCOL = { route: 0, netfilter: 12 } as const;

const [AF_NETLINK, SOCK_RAW, SOCK_CLOEXEC, MSG_DONTWAIT] = [16, 3, 0x80000, 0x40];
const [REQUEST, CREATE, APPEND, NLMSG_ERROR] = [0x1, 0x400, 0x800, 2];
const NESTED = 0x8000;
const HEADER_BYTES = 16;

export const native32 = (...numbers: number[]): Uint8Array => new Uint8Array(Uint32Array.from(numbers).buffer);

export function attribute(type: number, value: Uint8Array | Uint8Array[]): Uint8Array {
  const nested = Array.isArray(value);
  const bytes = nested ? Buffer.concat(value) : value;
  const header = native32((4 + bytes.length) | ((nested ? type | NESTED : type) << 16));
  return Buffer.concat([header, bytes, new Uint8Array(-bytes.length & 3)]);
}

export function message(type: number, ...parts: Uint8Array[]): Uint8Array {
  const body = Buffer.concat(parts);
  return Buffer.concat([native32(HEADER_BYTES + body.length, type | ((REQUEST | CREATE | APPEND) << 16), 0, 0), body]);
}

/** The kernel has acted by the time `send` returns, and answers only what failed. */
export function tellKernel(protocol: number, doing: string, messages: Uint8Array[]): void {
  const { socket, send, recv } = socketCalls();
  const fd = check(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol), doing);
  try {
    const [all, reply] = [Buffer.concat(messages), Buffer.alloc(HEADER_BYTES + 4)];
    check(send(fd, all, all.length, 0), doing);
    if (recv(fd, reply, reply.length, MSG_DONTWAIT) > 0 && reply.readUInt16LE(4) === NLMSG_ERROR)
      throw new Error(`${doing}: ${require("node:util").getSystemErrorName(reply.readInt32LE(HEADER_BYTES))}`);
  } finally {
    libc.close(fd);
  }
}
