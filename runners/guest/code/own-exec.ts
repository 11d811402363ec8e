import { toBytes } from "../../../protocol/bytes.ts";
import type { Call } from "../../../protocol/call.ts";
import type { Outcome } from "../../../protocol/guest.ts";
import { newId } from "../../../protocol/ids.ts";
import type { ProcessSpec } from "../../../protocol/link.ts";
import { Peer, serveWith } from "../../../protocol/peer.ts";
import type { Exec } from "../exec.ts";
import type { Execs } from "../execs.ts";

interface Methods {
  start: { params: null; result: Outcome };
  write: { params: null; result: null };
}

/** An exec that the guest starts for itself and the daemon never hears of. It has any exec's user and limits. */
export class OwnExec {
  /** Gives its output, and then its end. */
  readonly call: Call<Outcome>;
  readonly exec: Promise<Exec>;
  readonly #peer: Peer<Methods>;

  constructor(execs: Execs, spec: ProcessSpec) {
    const id = `/${newId("ex")}`;
    const started = Promise.withResolvers<Exec>();
    this.exec = started.promise;
    this.exec.catch(() => {});
    const serve = serveWith<Methods>({
      start: (_, call) => {
        const outcome = execs.start(id, spec, call);
        started.resolve(execs.get(id).finally(() => execs.forget([id])));
        return outcome;
      },
      write: async (_, call) => {
        await (await this.exec).stdin?.write(call, { writeId: newId("rq"), close: false });
        return null;
      },
    });
    const sendTo = (peer: () => Pick<Peer<object>, "receive">) => (bytes: Uint8Array) =>
      queueMicrotask(() => peer().receive(bytes));
    const server = new Peer({ side: "listener", serve, send: sendTo(() => this.#peer), close: () => {} });
    this.#peer = new Peer({ side: "dialer", credit: { bytes: 0 }, send: sendTo(() => server), close: () => {} });
    this.call = this.#peer.open("start", null);
    this.call.end();
  }

  /** It fails only if the process has ended, which `call` tells. */
  write(text: string): void {
    this.#peer.request("write", null, toBytes(text)).catch(() => {});
  }
}
