import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { LIMITS } from "../../../protocol/limits.ts";

const DRAIN_MS = 30_000;

/** Joins one sandbox's connections to those that were dialled for them. */
export class Joints {
  /** Sockets that still hold the last bytes of a client that has gone. */
  #draining = 0;

  /** Each direction ends by itself. A failure on one side is a reset on the other. */
  join(client: Duplex, socket: Socket): void {
    socket.on("error", () => client.destroy());
    client.on("close", () => {
      if (socket.destroyed) return;
      const complete = client.readableEnded && client.writableFinished;
      if (complete && this.#draining < LIMITS.connections) this.#drain(socket);
      else if (socket.writableEnded) socket.destroy();
      else socket.resetAndDestroy();
    });
    client.pipe(socket).pipe(client);
  }

  #drain(socket: Socket): void {
    this.#draining++;
    socket.setTimeout(DRAIN_MS).on("close", () => this.#draining--);
  }
}
