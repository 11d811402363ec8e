import type { ByteRange } from "../../protocol/files.ts";

/** One range of bytes. Any other `Range` is ignored, as HTTP allows, and the whole file is sent. */
export function parseRange(header = ""): ByteRange | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header) ?? [];
  const count = (digits: string): number => Math.min(Number(digits), Number.MAX_SAFE_INTEGER);
  if (!first) return last ? { suffix: count(last) } : undefined;
  if (!last) return { first: count(first) };
  return count(last) < count(first) ? undefined : { first: count(first), last: count(last) };
}

/** The tags of an `If-Match`, unless any will do. */
export function parseTags(header = "*"): string[] | undefined {
  return header === "*" ? undefined : header.split(",").map((tag) => tag.trim());
}
