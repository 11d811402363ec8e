import type { z } from "zod";
import { concat, NO_BYTES } from "../../protocol/bytes.ts";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";

const MOST_DISCARDED_BYTES = 4 * LIMITS.inlineBodyBytes;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** Throws an error that names the first bad field, and `what` if that is the whole value. */
export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const issue = error.issues[0] as z.core.$ZodIssue;
  const unknown = issue.code === "unrecognized_keys";
  const field = [...issue.path, ...(unknown ? issue.keys.slice(0, 1) : [])].join(".").slice(0, 200) || what;
  const problem = unknown ? "unknown field" : (issue.code === "invalid_key" ? issue.issues[0] : issue)?.message;
  throw new SandplaneError("invalid", `${field}: ${problem}`, { field });
}

export async function readBytes(request: Request): Promise<Uint8Array> {
  const tooLarge = (): Error => new SandplaneError("too_large", `a body is limited to ${LIMITS.inlineBodyBytes} bytes`);
  const length = request.headers.get("content-length");
  if (Number(length) > LIMITS.inlineBodyBytes) throw tooLarge();
  if (length !== null) return request.bytes();
  if (!request.body) return NO_BYTES;
  const parts: Uint8Array[] = [];
  let total = 0;
  for await (const part of request.body.values({ preventCancel: true })) {
    total += part.length;
    if (total > LIMITS.inlineBodyBytes) throw tooLarge();
    parts.push(part);
  }
  return concat(parts);
}

/** Closing on a client that is still sending gives it a broken pipe instead of the answer. A huge body still gets that. */
export async function discardBody({ body }: Request): Promise<void> {
  if (!body || body.locked) return;
  let total = 0;
  for await (const part of body) {
    total += part.length;
    if (total > MOST_DISCARDED_BYTES) return;
  }
}

/** The content type is not consulted: `curl -d` sends the wrong one, and the body must never be ignored. */
export async function readJson(request: Request): Promise<unknown> {
  return jsonOf(await readBytes(request));
}

export function jsonOf(bytes: Uint8Array): unknown {
  try {
    return bytes.length === 0 ? {} : JSON.parse(utf8.decode(bytes));
  } catch (error) {
    // The parser's message quotes the body, which may hold secrets.
    const where = /at position \d+/.exec(messageOf(error))?.[0];
    throw new SandplaneError("invalid", `the body is not JSON in UTF-8${where ? ` (${where})` : ""}`);
  }
}

export function refuseOversized(value: unknown, what: string, most: number = LIMITS.specBytes): void {
  if (new TextEncoder().encode(JSON.stringify(value)).length <= most) return;
  throw new SandplaneError("too_large", `${what} are limited to ${most} bytes together`);
}

export function fromBase64(text: string, field: string): Uint8Array {
  try {
    return Uint8Array.fromBase64(text);
  } catch {
    throw new SandplaneError("invalid", `${field}: must be base64`, { field });
  }
}
