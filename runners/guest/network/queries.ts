import { type Call, Channel } from "../../../protocol/call.ts";
import { Waiting } from "../tunnel.ts";

const LONGEST_QUERY = 1232;

interface Query {
  bytes: Uint8Array;
  answer(bytes: Uint8Array): void;
}

/** DNS over UDP. The guest reads none of it. */
export class Queries {
  readonly #waiting = new Waiting<Query>();

  /** Returns the port. */
  async listen(hostname: string): Promise<number> {
    const { port } = await Bun.udpSocket({
      hostname,
      socket: {
        data: (socket, bytes, port, address) => {
          if (bytes.length === 0 || bytes.length > LONGEST_QUERY) return;
          this.#waiting.add({ bytes: Uint8Array.from(bytes), answer: (reply) => socket.send(reply, port, address) });
        },
        // Whoever asked has gone.
        error: () => {},
      },
    });
    return port;
  }

  async relayNext(call: Call): Promise<null> {
    const query = await this.#waiting.next(call);
    if (!query) return null;
    await call.send(Channel.data, query.bytes);
    const [reply] = await call.collect();
    if (reply?.length) query.answer(reply);
    return null;
  }
}
