import { Transform } from "node:stream";
import type { Scrubber } from "./scrubber.ts";

const FIN = 0x80;
const CONTROL = 0x08;
const EXTENSION_BITS = 0x70;
const MASKED = 0x80;
const LONGEST_SHORT = 125;

function frame(first: number, payload: Buffer): Buffer {
  const { length } = payload;
  if (length <= LONGEST_SHORT) return Buffer.concat([Buffer.of(first, length), payload]);
  const head = length < 2 ** 16 ? Buffer.of(first, 126, 0, 0) : Buffer.of(first, 127, 0, 0, 0, 0, 0, 0, 0, 0);
  if (head.length === 4) head.writeUInt16BE(length, 2);
  else head.writeUInt32BE(length, 6);
  return Buffer.concat([head, payload]);
}

/** Undefined until all of the head has come, and all of a control frame. */
function readHead(bytes: Buffer): { first: number; size: number; length: number } | undefined {
  const [first, short] = bytes;
  if (first === undefined || short === undefined) return undefined;
  if (first & EXTENSION_BITS || short & MASKED || (first & CONTROL && short > LONGEST_SHORT))
    throw new Error("the server sent a WebSocket frame that cannot be read");
  const size = short <= LONGEST_SHORT ? 2 : short === 126 ? 4 : 10;
  if (bytes.length < size + (first & CONTROL ? short : 0)) return undefined;
  const length = size === 2 ? short : size === 4 ? bytes.readUInt16BE(2) : Number(bytes.readBigUInt64BE(2));
  return { first, size, length };
}

/** Scrubs a server's WebSocket messages across their fragments. It cuts them anew, so none is ever held whole. */
export function scrubFrames(scrubber: Scrubber): Transform {
  const scrub = scrubber.begin();
  let unread: Buffer = Buffer.alloc(0);
  let current: { first: number; length: number } | undefined;

  function* advance(): Generator<Buffer> {
    while (unread.length > 0) {
      if (!current) {
        const head = readHead(unread);
        if (!head) return;
        [current, unread] = [head, unread.subarray(head.size)];
        if (unread.length === 0 && head.length > 0) return;
      }
      const { first, length } = current;
      const piece = unread.subarray(0, length);
      unread = unread.subarray(piece.length);
      const left = length - piece.length;
      const isLast = left === 0 && (first & FIN) !== 0;
      yield frame(isLast ? first : first & ~FIN, (first & CONTROL ? scrubber.begin() : scrub)(piece, isLast));
      // The rest goes as a continuation, whose opcode is 0.
      current = left > 0 ? { first: first & FIN, length: left } : undefined;
    }
  }

  return new Transform({
    transform(chunk, _, done) {
      unread = Buffer.concat([unread, chunk]);
      try {
        done(null, Buffer.concat([...advance()]));
      } catch (error) {
        done(error as Error);
      }
    },
  });
}
