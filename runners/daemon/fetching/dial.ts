import { lookup } from "node:dns/promises";
import { addAbortListener, once } from "node:events";
import { connect, isIP, type Socket, type TcpNetConnectOpts } from "node:net";
import { networkInterfaces } from "node:os";
import { SandplaneError } from "../../../protocol/errors.ts";
import { unlessAborted } from "./abort.ts";
import { mayDial } from "./addresses.ts";

const CONNECT_MS = 20_000;
const SILENCE_MS = 120_000;

/** Connects to a URL's host and port. The socket is destroyed when the signal aborts, or after a long silence. */
export type Dial = (url: URL, signal: AbortSignal) => Promise<Socket>;

/** Without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

export function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
}

/** Connects to one of the addresses that were judged: a second resolution could give others. */
export async function connectTo(
  addresses: string[],
  options: Pick<TcpNetConnectOpts, "port" | "allowHalfOpen"> & { host: string },
  signal: AbortSignal,
): Promise<Socket> {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const socket = connect({
    ...options,
    lookup: (_name, _options, answer) => process.nextTick(answer, null, found),
    autoSelectFamily: true,
    noDelay: true,
    timeout: CONNECT_MS,
  });
  const listener = addAbortListener(signal, () => socket.destroy(signal.reason));
  socket.on("close", () => listener[Symbol.dispose]());
  socket.on("timeout", () => socket.destroy(new Error(`${options.host} was silent for ${socket.timeout} ms`)));
  await once(socket, "connect").catch((error) => {
    // With several addresses, the error itself has no message.
    throw error instanceof AggregateError ? error.errors[0] : error;
  });
  // Its user learns of a failure by reading or writing, and may not have begun to.
  return socket.on("error", () => {}).setTimeout(0);
}

/** The only way in which a tenant's URL becomes a connection. */
export function guardedDial(allowed: string[]): Dial {
  return async (url, signal) => {
    const host = hostOf(url);
    const found = await unlessAborted(lookup(host, { all: true }), signal);
    const own = ownAddresses();
    const usable = found.map(({ address }) => address).filter((address) => mayDial(address, { own, allowed }));
    if (usable.length === 0) {
      const why =
        "is a private address or the runner's own, and the runner's sources.allowedAddresses does not list it";
      throw new SandplaneError("forbidden", `${url.hostname} ${why}`);
    }
    return (await connectTo(usable, { host, port: portOf(url) }, signal)).setTimeout(SILENCE_MS);
  };
}
