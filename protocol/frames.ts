import { concat, NO_BYTES } from "./bytes.ts";
import { SandplaneError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

export const FrameType = {
  /** Opens a call. JSON `{method, params, requestId?}`. */
  call: 1,
  /** Bytes on one channel, in either direction. */
  data: 2,
  /** Two big-endian u32: the cost consumed since the last credit, and the window from now on. */
  credit: 3,
  /** The caller has no more data. */
  end: 4,
  /** Closes a call with a JSON value. */
  result: 5,
  /** Closes a call with a JSON error. */
  error: 6,
  /** The caller has lost interest. */
  cancel: 7,
} as const;
export type FrameType = (typeof FrameType)[keyof typeof FrameType];

export interface Frame {
  type: FrameType;
  channel: number;
  id: number;
  payload: Uint8Array;
}

/** Type u8, channel u8, call id u32, payload length u32. */
export const HEADER_BYTES = 10;

const MAX_PAYLOAD: Record<number, number | undefined> = {
  [FrameType.call]: LIMITS.jsonFrameBytes,
  [FrameType.data]: LIMITS.dataFrameBytes,
  [FrameType.credit]: 8,
  [FrameType.end]: 0,
  [FrameType.result]: LIMITS.jsonFrameBytes,
  [FrameType.error]: LIMITS.jsonFrameBytes,
  [FrameType.cancel]: 0,
};

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function encodeFrames(frames: Frame[]): Uint8Array {
  const bytes = new Uint8Array(frames.reduce((sum, frame) => sum + HEADER_BYTES + frame.payload.length, 0));
  const view = viewOf(bytes);
  let at = 0;
  for (const { type, channel, id, payload } of frames) {
    view.setUint8(at, type);
    view.setUint8(at + 1, channel);
    view.setUint32(at + 2, id);
    view.setUint32(at + 6, payload.length);
    bytes.set(payload, at + HEADER_BYTES);
    at += HEADER_BYTES + payload.length;
  }
  return bytes;
}

/** Cuts a byte stream into frames. Payloads may be views of the input, which must not be reused. */
export class FrameDecoder {
  #parts: Uint8Array[] = [];
  #have = 0;
  #need = HEADER_BYTES;
  #header: Omit<Frame, "payload"> | undefined;

  push(bytes: Uint8Array): Frame[] {
    const frames: Frame[] = [];
    let at = 0;
    while (bytes.length - at >= this.#need - this.#have) {
      const end = at + this.#need - this.#have;
      const whole = this.#need === 0 ? NO_BYTES : concat([...this.#parts, bytes.subarray(at, end)]);
      at = end;
      this.#parts = [];
      this.#have = 0;
      if (this.#header) {
        frames.push({ ...this.#header, payload: whole });
        this.#header = undefined;
        this.#need = HEADER_BYTES;
      } else {
        this.#readHeader(viewOf(whole));
      }
    }
    if (at < bytes.length) {
      this.#parts.push(bytes.subarray(at));
      this.#have += bytes.length - at;
    }
    return frames;
  }

  #readHeader(view: DataView): void {
    const type = view.getUint8(0);
    const length = view.getUint32(6);
    const max = MAX_PAYLOAD[type];
    if (max === undefined) throw new SandplaneError("invalid", `unknown frame type ${type}`);
    if (length > max) throw new SandplaneError("too_large", `a frame of type ${type} cannot hold ${length} bytes`);
    this.#header = { type: type as FrameType, channel: view.getUint8(1), id: view.getUint32(2) };
    this.#need = length;
  }
}
