import type { ByteString, Time } from "./entry.ts";

export type PaxRecord = [key: ByteString, value: ByteString];

export function encodeRecord([key, value]: PaxRecord): ByteString {
  const rest = ` ${key}=${value}\n`;
  // The length counts its own digits.
  return `${rest.length + String(rest.length + String(rest.length).length).length}${rest}`;
}

/** Undefined if they are malformed. */
export function decodeRecords(bytes: Buffer): PaxRecord[] | undefined {
  const records: PaxRecord[] = [];
  for (let at = 0; at < bytes.length && bytes[at] !== 0; ) {
    const space = bytes.indexOf(0x20, at);
    const equals = bytes.indexOf(0x3d, at);
    const end = at + decimal(bytes.toString("latin1", at, space));
    if (!(at < space && space < equals && equals < end && bytes[end - 1] === 0x0a)) return undefined;
    records.push([bytes.toString("latin1", space + 1, equals), bytes.toString("latin1", equals + 1, end - 1)]);
    at = end;
  }
  return records;
}

/** NaN unless it is a whole number that is safe to count with. */
export function decimal(text: string): number {
  return /^\d+$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : Number.NaN;
}

function negated({ seconds, nanos }: Time): Time {
  return nanos === 0 ? { seconds: 0 - seconds, nanos } : { seconds: -1 - seconds, nanos: 1e9 - nanos };
}

export function encodeTime(time: Time): string {
  return time.seconds < 0 ? `-${encodeTime(negated(time))}` : `${time.seconds}.${String(time.nanos).padStart(9, "0")}`;
}

/** Its seconds are NaN if it is malformed. */
export function decodeTime(text: string): Time {
  const [, sign, whole = "", fraction = ""] = /^(-?)(\d+)(?:\.(\d*))?$/.exec(text) ?? [];
  const time = { seconds: decimal(whole), nanos: Number(fraction.slice(0, 9).padEnd(9, "0")) };
  return sign ? negated(time) : time;
}

/** A key cannot hold `=`. GNU tar escapes these two characters and no others. */
export function escapeKey(name: ByteString): ByteString {
  return name.replace(/[%=]/g, encodeURIComponent);
}

export function unescapeKey(key: ByteString): ByteString {
  return key.replace(/%25|%3D/g, decodeURIComponent);
}
