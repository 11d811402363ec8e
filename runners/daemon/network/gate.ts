import { isIP, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Network } from "../../../protocol/api/network.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { connectTo } from "../fetching/dial.ts";
import type { Confidant, Target } from "../secrets/index.ts";
import type { Refusal } from "./denials.ts";
import { Joints } from "./joints.ts";
import { RECORDS, reversed } from "./records.ts";
import { CLOSED_ADDRESS, refusalBy } from "./rules.ts";
import type { Upstream } from "./upstream.ts";

const KEEP_ALIVE_MS = 60_000;
const MOST_ANSWERED = 1024;

export interface GateParts {
  upstream: Upstream;
  confidant: Confidant;
  /** Whether each connection must be known by its name, whatever the rule. */
  needsNames: boolean;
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
  readonly #joints = new Joints();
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
    const reason = refusalBy(this.#network, asked.host, asked.port);
    const target = reason ? this.#byAllowedName(asked) : asked;
    if (target) this.#admit(client, target);
    else this.#parts.confidant.refuse(client, asked, this.#deny(asked, reason ?? "").message);
  }

  /** A name that the rule refuses is never sent on. It gets an address all the same, where a connection learns why. */
  async lookUp(name: string, type: string): Promise<unknown[] | "refused"> {
    const { upstream, needsNames, standIn, onDenial } = this.#parts;
    const reason = refusalBy(this.#network, name);
    // Programs ask for these two along with every A record.
    if (reason && (type === "AAAA" || type === "UNKNOWN_65")) return [];
    // apt asks for this before it connects to a host.
    if (reason && type === "SRV" && !refusalBy(this.#network, name.replace(/^_https?\._tcp\./, ""))) return [];
    if (reason) onDenial({ host: name, port: null, reason });
    if (reason) return type === "A" ? [await standIn(name)] : "refused";
    if (type !== "A" && type !== "AAAA") {
      const about = reversed(name);
      if (about && upstream.open([about]).length === 0) return [];
      return (await RECORDS[type]?.(upstream.resolver, name)) ?? [];
    }
    const byName = this.#network !== "on" || needsNames;
    if (type === "AAAA" && (byName || !upstream.hasIpv6)) return [];
    const all = await upstream.addressesOf(name);
    const real = byName ? [] : upstream.open(all).filter((address) => isIP(address) === (type === "A" ? 4 : 6));
    for (const address of real) this.#remember(address, name);
    return real.length > 0 || all.length === 0 || type === "AAAA" ? real : [await standIn(name)];
  }

  #admit(client: Duplex, target: Target): void {
    const { confidant } = this.#parts;
    const left = new AbortController();
    const giveUp = (): void => left.abort();
    this.#open.set(client, target);
    client.on("close", giveUp).on("close", () => this.#open.delete(client));
    const dial = (): Promise<Socket> => this.#dial(target, left.signal);
    if (confidant.binds(target)) confidant.serve(client, target, dial);
    else
      dial().then(
        (socket) => (client.destroyed ? socket.destroy() : this.#joints.join(client.off("close", giveUp), socket)),
        (error) => (error instanceof Denied ? confidant.refuse(client, target, error.message) : client.destroy()),
      );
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
    return new Denied(`${host}:${port} is refused: ${reason}`);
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
    // The host lists no address of an interface that is down, and yet answers there, from that very address.
    const { localAddress = "", remoteAddress } = socket;
    if (localAddress !== remoteAddress || upstream.open([localAddress], [localAddress]).length > 0)
      return socket.setKeepAlive(true, KEEP_ALIVE_MS);
    socket.resetAndDestroy();
    throw this.#deny(target, CLOSED_ADDRESS);
  }
}
