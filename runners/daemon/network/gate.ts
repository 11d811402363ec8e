import { isIP, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Network } from "../../../protocol/api/network.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { connectTo } from "../fetching/dial.ts";
import type { Confidant, Target } from "../secrets/index.ts";
import type { Refusal } from "./denials.ts";
import { RECORDS, reversed } from "./records.ts";
import { CLOSED_ADDRESS, refusalBy } from "./rules.ts";
import type { Upstream } from "./upstream.ts";

const KEEP_ALIVE_MS = 60_000;
const MOST_ANSWERED = 1024;

export interface GateParts {
  upstream: Upstream;
  confidant: Confidant;
  /** Whether a connection to this name must be known by it, whatever the rule. */
  needsName(name: string): boolean;
  standIn(name: string): Promise<string>;
  onDenial(refusal: Refusal): void;
}

class Denied extends Error {}

const bare = (host: string): string => host.replace(/^\[|\]$/g, "");

/** Decides each look-up and each connection of one run. Nothing in the sandbox has a say. */
export class Gate {
  readonly #parts: GateParts;
  readonly #open = new Map<Duplex, Target>();
  /** The name for which each real address was last given out, so that an allow list can keep its connections. */
  readonly #answered = new Map<string, string>();
  #network: Network = "off";

  constructor(parts: GateParts) {
    this.#parts = parts;
  }

  /** Also cuts the connections that the new rule refuses. */
  setRule(network: Network): void {
    this.#network = network;
    for (const [client, target] of this.#open) {
      const reason = refusalBy(network, target.host, target.port);
      if (!reason || this.#byAllowedName(target)) continue;
      this.#deny(target, reason);
      client.destroy();
    }
  }

  connect(client: Duplex, asked: Target): void {
    const { confidant } = this.#parts;
    const reason = refusalBy(this.#network, asked.host, asked.port);
    const target = reason ? this.#byAllowedName(asked) : asked;
    if (!target) return confidant.refuse(client, asked, this.#deny(asked, reason ?? "").message);
    const left = new AbortController();
    this.#open.set(client, target);
    client.on("close", () => {
      this.#open.delete(client);
      left.abort();
    });
    const dial = (): Promise<Socket> => this.#dial(target, left.signal);
    if (confidant.binds(target)) return confidant.serve(client, target, dial);
    dial().then(
      (socket) => join(client, socket),
      (error) => (error instanceof Denied ? confidant.refuse(client, target, error.message) : client.destroy()),
    );
  }

  /** A name that the rule refuses is never sent on. It gets an address all the same, where a connection learns why. */
  async lookUp(name: string, type: string): Promise<unknown[] | "refused"> {
    const { upstream, needsName, standIn, onDenial } = this.#parts;
    const reason = refusalBy(this.#network, name);
    // Programs ask for these two along with every A record.
    if (reason && (type === "AAAA" || type === "UNKNOWN_65")) return [];
    if (reason) onDenial({ host: name, port: null, reason });
    if (reason) return type === "A" ? [await standIn(name)] : "refused";
    if (type !== "A" && type !== "AAAA") {
      const about = reversed(name);
      if (about && upstream.open([about]).length === 0) return [];
      return (await RECORDS[type]?.(upstream.resolver, name)) ?? [];
    }
    const byName = this.#network !== "on" || needsName(name);
    if (type === "AAAA" && (byName || !upstream.hasIpv6)) return [];
    const all = await upstream.addressesOf(name);
    const real = byName ? [] : upstream.open(all).filter((address) => isIP(address) === (type === "A" ? 4 : 6));
    for (const address of real) this.#remember(address, name);
    return real.length > 0 || all.length === 0 || type === "AAAA" ? real : [await standIn(name)];
  }

  #remember(address: string, name: string): void {
    this.#answered.delete(address);
    this.#answered.set(address, name);
    if (this.#answered.size > MOST_ANSWERED) this.#answered.delete(this.#answered.keys().next().value as string);
  }

  #byAllowedName({ host, port }: Target): Target | undefined {
    const name = this.#answered.get(bare(host));
    return name && !refusalBy(this.#network, name, port) ? { host: name, port } : undefined;
  }

  #deny({ host, port }: Target, reason: string): Denied {
    this.#parts.onDenial({ host, port, reason });
    return new Denied(`Sandplane refused the connection to ${host}:${port}: ${reason}`);
  }

  async #dial(target: Target, signal: AbortSignal): Promise<Socket> {
    const { upstream } = this.#parts;
    const host = bare(target.host);
    const all = await upstream.addressesOf(host).catch((error) => {
      throw new Error(`cannot resolve ${host}: ${messageOf(error)}`);
    });
    if (all.length === 0) throw new Error(`${host} has no address`);
    const open = upstream.open(all);
    if (open.length === 0) throw this.#deny(target, CLOSED_ADDRESS);
    signal.throwIfAborted();
    const socket = await connectTo(open, { host, port: target.port, allowHalfOpen: true }, signal);
    return socket.setKeepAlive(true, KEEP_ALIVE_MS);
  }
}

/** Each direction ends by itself. */
function join(client: Duplex, socket: Socket): void {
  socket.on("error", () => client.destroy());
  client.pipe(socket).pipe(client);
}
