// In a Connect stream, each message follows a byte of flags and its length in four.
import type { z } from "zod";
import { withDeadline } from "../../../protocol/async.ts";
import { concat, toBytes } from "../../../protocol/bytes.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { jsonOf, parse } from "../../http/parse.ts";

/** The flag of the envelope that ends an answer. */
export const END = 2;
const HEAD = 5;
const encoder = new TextEncoder();

function room(length: number, flags: number): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(HEAD + length);
  whole[0] = flags;
  new DataView(whole.buffer).setUint32(1, length);
  return whole;
}

export function envelope(message: object, flags = 0): Uint8Array<ArrayBuffer> {
  const json = toBytes(JSON.stringify(message));
  const whole = room(json.length, flags);
  whole.set(json, HEAD);
  return whole;
}

/** For a message whose JSON is ASCII and comes in parts, so that bulk data is copied once and never scanned. */
export function asciiEnvelope(...parts: string[]): Uint8Array {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const whole = room(length, 0);
  let at = HEAD;
  for (const part of parts) at += encoder.encodeInto(part, whole.subarray(at)).written;
  return whole;
}

/** A request's messages, as they come. */
export async function* messagesOf<Schema extends z.ZodType>(
  { body }: Request,
  schema: Schema,
): AsyncGenerator<z.output<Schema>> {
  const reader = body?.getReader();
  if (!reader) return;
  const broken = (how: string): Error => new SandplaneError("invalid", `the request's stream ${how}`);
  let parts: Uint8Array[] = [];
  let held = 0;
  const take = async (length: number): Promise<Uint8Array | undefined> => {
    while (held < length) {
      const read = reader.read().catch(() => Promise.reject(broken("was cut short")));
      const { value, done } = await withDeadline(read, LIMITS.idleStreamMs, () => broken("stopped coming"));
      if (done) return undefined;
      parts.push(value);
      held += value.length;
    }
    const all = concat(parts);
    held -= length;
    parts = held > 0 ? [all.subarray(length)] : [];
    return all.subarray(0, length);
  };
  try {
    for (let head = await take(HEAD); head; head = await take(HEAD)) {
      if (head[0] !== 0) throw broken("has a message with flags, such as for compression");
      const length = new DataView(head.buffer, head.byteOffset).getUint32(1);
      if (length > LIMITS.inlineBodyBytes)
        throw new SandplaneError("too_large", `a message is limited to ${LIMITS.inlineBodyBytes} bytes`);
      const json = await take(length);
      if (!json) throw broken("ends within a message");
      yield parse(schema, jsonOf(json), "message");
    }
    if (held > 0) throw broken("ends within a message");
  } finally {
    await Promise.try(() => reader.releaseLock()).catch(() => {});
  }
}
