// Fits output into a model's context. Offsets count bytes, and no cut splits a character.
import { partialHead, partialTail, toText } from "../../../protocol/bytes.ts";

/** What one read returns. */
export const PAGE_BYTES = 24 * 1024;
const HEAD_BYTES = 4 * 1024;
const TAIL_BYTES = 8 * 1024;

export function wholeCharacters(bytes: Uint8Array): Uint8Array {
  return bytes.subarray(0, bytes.length - partialTail(bytes));
}

/** A line of ours among what a sandbox wrote, which gives the very call for the rest. */
export function hint(what: string, tool: string, input: object): string {
  return `\n[${what}: call ${tool} with ${JSON.stringify(input)}]\n`;
}

/** Both ends of an output of `total` bytes, of which `bytes` may already lack the middle, or all. */
export function bothEnds(bytes: Uint8Array, total: number, gap: (offset: number, count: number) => string): string {
  if (bytes.length === total && total <= HEAD_BYTES + TAIL_BYTES) return toText(bytes);
  const head = wholeCharacters(bytes.subarray(0, HEAD_BYTES));
  const end = bytes.subarray(Math.max(head.length, bytes.length - TAIL_BYTES));
  const tail = end.subarray(partialHead(end));
  return toText(head) + gap(head.length, total - head.length - tail.length) + toText(tail);
}
