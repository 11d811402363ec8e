import { dlopen } from "bun:ffi";
import type { Socket } from "node:net";
import type { Destination } from "../../../protocol/network.ts";
import { check } from "../../linux/libc.ts";

const CALLS = {
  getsockopt: { args: ["i32", "i32", "i32", "ptr", "ptr"], returns: "i32" },
  recv: { args: ["i32", "ptr", "u64", "i32"], returns: "i32" },
  send: { args: ["i32", "ptr", "u64", "i32"], returns: "i32" },
  socket: { args: ["i32", "i32", "i32"], returns: "i32" },
} as const;
let library: ReturnType<typeof dlopen<typeof CALLS>> | undefined;

/** Bound at first use, so that a sandbox with no network does not pay for it. */
export function socketCalls(): NonNullable<typeof library>["symbols"] {
  library ??= dlopen("libc.so.6", CALLS);
  return library.symbols;
}

const [SOL_IP, SOL_IPV6, SO_ORIGINAL_DST] = [0, 41, 80];

/** Where a redirected connection was going. */
export function originalDestination(socket: Socket): Destination {
  const { fd } = (socket as unknown as { _handle: { fd: number } })._handle;
  const isIpv6 = socket.localAddress?.includes(":");
  const found = Buffer.alloc(28);
  const length = Uint32Array.of(found.length);
  check(socketCalls().getsockopt(fd, isIpv6 ? SOL_IPV6 : SOL_IP, SO_ORIGINAL_DST, found, length), "finding its target");
  const address = isIpv6 ? found.toString("hex", 8, 24).replace(/.{4}(?!$)/g, "$&:") : found.subarray(4, 8).join(".");
  return { address, port: found.readUInt16BE(2) };
}
