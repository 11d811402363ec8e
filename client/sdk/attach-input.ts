import type { ClientRequest } from "../../protocol/api/execs.ts";
import { Signal } from "../../protocol/async.ts";
import { ATTACH, type ServerMessage } from "../../protocol/attach.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Unacknowledged } from "../../protocol/unacknowledged.ts";
import type { AttachSocket } from "./attach-socket.ts";

type Done = PromiseWithResolvers<void>;

/** All that an attachment sends. It keeps what has no answer yet, and sends that again on each new socket. */
export class AttachInput {
  readonly #held = new Unacknowledged();
  readonly #writes: Array<{ bytes: Uint8Array; done: Done }> = [];
  readonly #requests: Array<{ request: ClientRequest; done: Done; sentOn?: AttachSocket }> = [];
  readonly #changed = new Signal();
  #socket: AttachSocket | undefined;
  #sent = 0;
  #eof: "wanted" | "sent" | "taken" | undefined;
  #stdinError: unknown;
  #error: unknown;
  #execEnded = false;

  get acknowledged(): number {
    return this.#held.start;
  }

  sendOn(socket: AttachSocket): void {
    this.#socket = socket;
    this.#sent = this.#held.start;
    if (this.#eof === "sent") this.#eof = "wanted";
    this.#pump();
  }

  async write(bytes: Uint8Array): Promise<void> {
    if (this.#stdinError) throw this.#stdinError;
    if (this.#eof) throw new SandplaneError("conflict", "stdin is closed");
    const done = Promise.withResolvers<void>();
    this.#writes.push({ bytes, done });
    this.#pump();
    return done.promise;
  }

  close(): Promise<void> {
    this.#eof ??= "wanted";
    this.#pump();
    return this.flush();
  }

  async flush(): Promise<void> {
    while (this.#held.length > 0 || this.#eof === "wanted" || this.#eof === "sent") {
      // The end can overtake the last acknowledgement.
      if (this.#execEnded) return;
      if (this.#stdinError) throw this.#stdinError;
      await this.#changed.wait();
    }
  }

  async request(request: ClientRequest): Promise<void> {
    if (this.#execEnded) return;
    if (this.#error) throw this.#error;
    const done = Promise.withResolvers<void>();
    this.#requests.push({ request, done });
    this.#pump();
    return done.promise;
  }

  receive(message: ServerMessage): void {
    if (message.type === "ack") {
      this.#held.acknowledge(message.stdin);
      if (message.stdin > this.#held.end) this.#eof = "taken";
    } else if (message.type === "stdin_closed") {
      this.#failStdin(SandplaneError.from(message.error));
    } else if (message.type === "answer") {
      const at = this.#requests.findIndex(({ request }) => request.id === message.id);
      const done = at === -1 ? undefined : this.#requests.splice(at, 1)[0]?.done;
      if (message.error) done?.reject(SandplaneError.from(message.error));
      else done?.resolve();
    } else if (message.type === "end") {
      this.#execEnded = true;
      // A signal's answer is often overtaken by the end that it caused.
      for (const { done } of this.#requests.splice(0)) done.resolve();
      this.fail(new SandplaneError("conflict", `exec ${message.exec.id} has ended`));
    }
    this.#pump();
    this.#changed.notify();
  }

  fail(error: unknown): void {
    this.#error ??= error;
    for (const { done } of this.#requests.splice(0)) done.reject(error);
    this.#failStdin(error);
  }

  #failStdin(error: unknown): void {
    this.#stdinError ??= error;
    for (const { done } of this.#writes.splice(0)) done.reject(error);
    this.#changed.notify();
  }

  #pump(): void {
    for (let [write] = this.#writes; write && this.#held.length < ATTACH.windowBytes; [write] = this.#writes) {
      const room = ATTACH.windowBytes - this.#held.length;
      this.#held.append(write.bytes.subarray(0, room));
      write.bytes = write.bytes.subarray(room);
      if (write.bytes.length === 0) this.#writes.shift()?.done.resolve();
    }
    const socket = this.#socket;
    if (!socket) return;
    for (const pending of this.#requests.slice(0, ATTACH.openRequests)) {
      if (pending.sentOn !== socket) socket.send(pending.request);
      pending.sentOn = socket;
    }
    if (!this.#stdinError) this.#sendStdin(socket);
  }

  #sendStdin(socket: AttachSocket): void {
    while (this.#sent < this.#held.end) {
      const bytes = this.#held.from(this.#sent).subarray(0, LIMITS.dataFrameBytes);
      socket.send(bytes);
      this.#sent += bytes.length;
    }
    if (this.#eof !== "wanted" || this.#writes.length > 0) return;
    socket.send({ type: "eof" });
    this.#eof = "sent";
  }
}
