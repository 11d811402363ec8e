import { setImmediate } from "node:timers/promises";
import { Peer } from "../../protocol/peer.ts";
import { split } from "./property.ts";

/** Two peers whose bytes move only in `settle`, cut into pieces of the given sizes. */
export function simulatedLink(serve, { sizes = [Infinity], ...options } = {}) {
  const queues = { dialer: [], listener: [] };
  const closes = [];
  const peerOn = (side) =>
    new Peer({ ...options, side, serve, send: (bytes) => queues[side].push(bytes), close: (why) => closes.push(why) });
  const [caller, callee] = [peerOn("dialer"), peerOn("listener")];

  /** Runs until neither side has anything more to say. */
  async function settle() {
    for (await setImmediate(); queues.dialer.length + queues.listener.length > 0; await setImmediate()) {
      for (const [queue, to] of [
        [queues.dialer, callee],
        [queues.listener, caller],
      ]) {
        for (const piece of queue.splice(0).flatMap((bytes) => split(bytes, sizes))) to.receive(piece);
      }
    }
  }

  return { caller, callee, closes, settle };
}
