import { Signal } from "../../protocol/async.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import { Peer, type Serve } from "../../protocol/peer.ts";
import { closeQuietly } from "./socket.ts";

/** All that a link must remember through hibernation. */
export interface Attachment {
  runnerId: string;
  connectedAt: number;
  /** The runner's last revocation before it was let in. */
  revokedAt?: number;
  phase: "greeting" | "ready" | "closed";
}

const RUNNER_CALLS = 8;
const WATCH_MS = 1000;

/** The hub's end of one runner's socket. It keeps a timer only while calls are waiting. */
export class RunnerLink {
  readonly socket: WebSocket;
  readonly peer: Peer<RunnerMethods>;
  readonly #state: DurableObjectState;
  readonly #changed = new Signal();
  #attachment: Attachment;
  #lastMessageAt = 0;
  #waiting = 0;
  #watcher: number | null = null;

  constructor(state: DurableObjectState, socket: WebSocket, serve: Serve, onClose: () => void) {
    this.#state = state;
    this.socket = socket;
    this.#attachment = socket.deserializeAttachment();
    this.peer = new Peer({
      side: "listener",
      serve,
      maxCalls: RUNNER_CALLS,
      send: (bytes) => socket.send(bytes),
      close: ({ message }) => {
        this.#enter("closed");
        closeQuietly(socket, 1011, message);
        onClose();
      },
    });
  }

  get runnerId(): string {
    return this.#attachment.runnerId;
  }

  /** Whether it was let in before that revocation. */
  predates(revokedAt: number): boolean {
    return (this.#attachment.revokedAt ?? 0) < revokedAt;
  }

  get lastHeardAt(): number {
    const pingedAt = this.#state.getWebSocketAutoResponseTimestamp(this.socket)?.getTime() ?? 0;
    return Math.max(this.#attachment.connectedAt, this.#lastMessageAt, pingedAt);
  }

  receive(message: ArrayBuffer): void {
    this.#lastMessageAt = Date.now();
    this.peer.receive(new Uint8Array(message));
  }

  greeted(): void {
    if (!this.peer.closed) this.#enter("ready");
  }

  /** A dead connection may never raise an event, so silence is what counts. */
  closeIfSilent(): void {
    const now = Date.now();
    const stuck = this.#attachment.phase === "greeting" && now - this.#attachment.connectedAt > LIMITS.startMs;
    if (stuck || now - this.lastHeardAt > LIMITS.silenceMs) this.peer.close("the runner went silent");
  }

  /** Runs a call once the hello is done, and fails it if the runner goes silent. */
  async use<T>(call: (peer: Peer<RunnerMethods>) => Promise<T>): Promise<T> {
    if (this.#waiting++ === 0) this.#watcher = setInterval(() => this.closeIfSilent(), WATCH_MS);
    try {
      while (this.#attachment.phase === "greeting") await this.#changed.wait();
      return await call(this.peer);
    } finally {
      if (--this.#waiting === 0) clearInterval(this.#watcher);
    }
  }

  #enter(phase: Attachment["phase"]): void {
    this.#attachment = { ...this.#attachment, phase };
    this.socket.serializeAttachment(this.#attachment);
    this.#changed.notify();
  }
}
