import { Signal } from "../../protocol/async.ts";
import type { HubMethods } from "../../protocol/link.ts";
import type { Peer } from "../../protocol/peer.ts";

/** A hub serves only a few of a runner's calls at once, and its hello and reports need some of those. */
const MOST_CALLS = 4;

/** The daemon's way to ask its hub, whichever connection it has at the moment. */
export class Uplink {
  readonly #changed = new Signal();
  #hub: Peer<HubMethods> | undefined;
  #calls = 0;
  onConnected: (() => void) | undefined;

  get isConnected(): boolean {
    return this.#hub !== undefined && !this.#hub.closed;
  }

  connected(hub: Peer<HubMethods>): void {
    this.#hub = hub;
    this.onConnected?.();
    this.#changed.notify();
  }

  /** Waits for a connection, however long, and then tries once. */
  async request<Name extends keyof HubMethods>(
    method: Name,
    params: HubMethods[Name]["params"],
  ): Promise<HubMethods[Name]["result"]> {
    while (!this.#hub || this.#hub.closed || this.#calls >= MOST_CALLS) await this.#changed.wait();
    this.#calls++;
    try {
      return (await this.#hub.request(method, params)).result;
    } finally {
      this.#calls--;
      this.#changed.notify();
    }
  }
}
