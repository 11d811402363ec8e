import { NO_BYTES, toBytes, toText } from "./bytes.ts";
import { Call, type Carrier, Channel } from "./call.ts";
import { asSandplaneError, messageOf, SandplaneError } from "./errors.ts";
import { encodeFrames, type Frame, FrameDecoder, FrameType } from "./frames.ts";
import { LIMITS } from "./limits.ts";

export type Methods<M> = { [Name in keyof M]: { params: unknown; result: unknown } };

/** A handler must await what it sends: its return closes the call. */
export type Handlers<M extends Methods<M>> = {
  [Name in keyof M]: (params: M[Name]["params"], call: Call) => M[Name]["result"] | Promise<M[Name]["result"]>;
};

export type Serve = (method: string, params: unknown, call: Call, requestId?: string) => unknown;

export interface Reply<Result> {
  result: Result;
  /** All the bytes that the callee sent, by channel. */
  output: Uint8Array[];
}

export interface PeerOptions {
  /** The two ends of a link take different sides, which keeps their call ids apart. */
  side: "dialer" | "listener";
  /** Never blocks: credit bounds what is queued. Each batch holds whole frames. */
  send(bytes: Uint8Array): void;
  /** Called once, when the peer closes for any reason. Every open call has failed by then. */
  close(reason: SandplaneError): void;
  serve?: Serve;
  /** How many calls the other side may have open. */
  maxCalls?: number;
  /** What its streams' windows may grow by, in all. Several links can share one. */
  credit?: { bytes: number };
}

export function serveWith<M extends Methods<M>>(handlers: Handlers<M>): Serve {
  return (method, params, call) => {
    if (!Object.hasOwn(handlers, method)) throw new SandplaneError("not_supported", `unknown method ${method}`);
    return handlers[method as keyof M](params, call);
  };
}

function jsonFrame(type: FrameType, id: number, value: unknown): Frame {
  const payload = toBytes(JSON.stringify(value ?? null));
  if (payload.length > LIMITS.jsonFrameBytes) {
    throw new SandplaneError("too_large", `a call or its result is limited to ${LIMITS.jsonFrameBytes} bytes`);
  }
  return { type, channel: 0, id, payload };
}

/** One end of a link. It carries many calls at once, in both directions, over any ordered byte transport. */
export class Peer<Remote extends Methods<Remote>> {
  readonly #options: PeerOptions;
  readonly #decoder = new FrameDecoder();
  readonly #calls = new Map<number, Call>();
  readonly #carrier: Carrier;
  readonly #parity: number;
  #lastId: number;
  #serving = 0;
  #batch: Frame[] = [];
  #batchBytes = 0;
  #closed: SandplaneError | undefined;

  constructor(options: PeerOptions) {
    this.#options = options;
    this.#parity = options.side === "dialer" ? 1 : 0;
    // A hub that wakes makes a new peer on its old socket: late frames must not match a new call.
    this.#lastId = Math.floor(Math.random() * 2 ** 31) * 2 + this.#parity;
    const credit = options.credit ?? { bytes: LIMITS.linkCreditBytes };
    this.#carrier = {
      emit: (frame) => this.#emit(frame),
      forget: (id) => this.#calls.delete(id),
      borrow: (wanted) => {
        const granted = Math.min(wanted, credit.bytes);
        credit.bytes -= granted;
        return granted;
      },
    };
  }

  get closed(): boolean {
    return this.#closed !== undefined;
  }

  get openCalls(): number {
    return this.#calls.size;
  }

  /** `requestId` names the client's request that the call is for, in the other side's log. */
  open<Name extends keyof Remote>(
    method: Name,
    params: Remote[Name]["params"],
    requestId?: string,
  ): Call<Remote[Name]["result"]> {
    if (this.#closed) throw this.#closed;
    do this.#lastId = (this.#lastId + 2) >>> 0;
    while (this.#calls.has(this.#lastId));
    this.#emit(jsonFrame(FrameType.call, this.#lastId, { method, params, requestId }));
    return this.#track(this.#lastId);
  }

  /** A call whose input and output are small enough to hold whole. */
  async request<Name extends keyof Remote>(
    method: Name,
    params: Remote[Name]["params"],
    input: Uint8Array = NO_BYTES,
    requestId?: string,
  ): Promise<Reply<Remote[Name]["result"]>> {
    const call = this.open(method, params, requestId);
    // A failure to send is a failure of the call, which `collect` reports.
    call.send(Channel.data, input).catch(() => {});
    call.end();
    try {
      return { output: await call.collect(), result: await call.result };
    } finally {
      call.cancel();
    }
  }

  /** Takes bytes from the transport. Anything malformed closes the link. */
  receive(bytes: Uint8Array): void {
    try {
      for (const frame of this.#decoder.push(bytes)) if (!this.#closed) this.#dispatch(frame);
    } catch (error) {
      this.close(`the other side broke the protocol: ${messageOf(error)}`);
    }
  }

  close(why: string): void {
    if (this.#closed) return;
    const error = new SandplaneError("disconnected", why);
    this.#closed = error;
    for (const call of this.#calls.values()) call.close({ error });
    this.#options.close(error);
  }

  #track(id: number): Call {
    const call = new Call(id, this.#carrier);
    this.#calls.set(id, call);
    return call;
  }

  #dispatch(frame: Frame): void {
    const { type, id, payload } = frame;
    const call = this.#calls.get(id);
    const ours = id % 2 === this.#parity;
    const fromCaller = type === FrameType.call || type === FrameType.end || type === FrameType.cancel;
    const fromCallee = type === FrameType.result || type === FrameType.error;
    if ((ours ? fromCaller : fromCallee) || (type === FrameType.call && call)) {
      throw new Error(`a frame of type ${type} cannot use id ${id}`);
    }
    // Frames for an unknown call crossed its close on the wire.
    if (type === FrameType.call) void this.#serve(id, JSON.parse(toText(payload)) ?? {});
    else if (type === FrameType.result) call?.close({ result: JSON.parse(toText(payload)) });
    else if (type === FrameType.error) call?.close({ error: SandplaneError.from(JSON.parse(toText(payload))) });
    else if (type === FrameType.cancel) call?.close({ error: new SandplaneError("disconnected", "the caller left") });
    else call?.accept(frame);
  }

  async #serve(id: number, { method, params, requestId }: Record<string, unknown>): Promise<void> {
    const { serve, maxCalls = LIMITS.hubCalls * 2 } = this.#options;
    if (!serve || this.#serving >= maxCalls) return this.close("the other side opened too many calls");
    const call = this.#track(id);
    this.#serving++;
    let last: Frame;
    try {
      last = jsonFrame(
        FrameType.result,
        id,
        await serve(String(method), params, call, typeof requestId === "string" ? requestId : undefined),
      );
    } catch (error) {
      const body = asSandplaneError(error).toJSON();
      last = jsonFrame(FrameType.error, id, { ...body, message: body.message.slice(0, 4096) });
    }
    this.#serving--;
    if (!call.closed) this.#emit(last);
    call.close({ result: undefined });
  }

  /** Frames made in one turn share a write: on a hub, each message is an event that costs time and money. */
  #emit(frame: Frame): void {
    if (this.#batchBytes + frame.payload.length > LIMITS.jsonFrameBytes) this.#flush();
    if (this.#batch.push(frame) === 1) void this.#flushSoon();
    this.#batchBytes += frame.payload.length;
  }

  async #flushSoon(): Promise<void> {
    // A handler's last data and its result lie a few awaits apart, and workerd has no cheaper way to wait.
    for (let turn = 0; turn < 12; turn++) await undefined;
    this.#flush();
  }

  #flush(): void {
    const frames = this.#batch;
    this.#batch = [];
    this.#batchBytes = 0;
    if (frames.length === 0 || this.#closed) return;
    try {
      this.#options.send(encodeFrames(frames));
    } catch (error) {
      this.close(messageOf(error));
    }
  }
}
