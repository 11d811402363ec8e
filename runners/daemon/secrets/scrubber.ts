import { Transform } from "node:stream";

const STAR = 0x2a;
/** Shorter ones would be found by chance. */
const SHORTEST_ENCODING = 8;
const NOTHING: Buffer = Buffer.alloc(0);
const HTML: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** The characters that the value alone decides, when it starts at each of the three places in a group. */
function inBase64(value: string, alphabet: "base64" | "base64url"): string[] {
  return [0, 1, 2].map((before) =>
    Buffer.from(" ".repeat(before) + value)
      .toString(alphabet)
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + value.length) * 4) / 3)),
  );
}

/** The ways in which servers commonly write back what they were sent. */
function spellingsOf(value: string): string[] {
  const json = JSON.stringify(value).slice(1, -1);
  const url = encodeURIComponent(value);
  const escaped = [
    ...[json, json.replaceAll("/", "\\/"), json.replace(/[&<>]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`)],
    ...[url, url.replaceAll("%2F", "/"), new URLSearchParams({ "": value }).toString().slice(1)],
    value.replace(/[&<>"]/g, (char) => HTML[char] ?? char),
  ];
  const encoded = [...inBase64(value, "base64"), ...inBase64(value, "base64url"), Buffer.from(value).toString("hex")];
  return [value, ...escaped, ...encoded.filter(({ length }) => length >= SHORTEST_ENCODING)];
}

/** Takes a stream's chunks in order, and gives what can be passed on so far. */
export type Scrub = (chunk: Buffer, isLast: boolean) => Buffer;

/** Overwrites values with stars. Lengths stay as they were, so `Content-Length` and ranges still hold. */
export class Scrubber {
  readonly #needles: Buffer[];
  readonly #longest: number;
  readonly #alphabet: Set<number>;

  constructor(values: string[]) {
    const spellings = [...new Set(values.flatMap(spellingsOf))];
    this.#needles = spellings.map((text) => Buffer.from(text));
    this.#longest = Math.max(0, ...spellings.map(({ length }) => length));
    const usual = Array.from({ length: 128 }, (_, code) => code).filter((code) =>
      /[\w+/=-]/.test(String.fromCharCode(code)),
    );
    this.#alphabet = new Set([...usual, ...Buffer.concat(this.#needles)]);
  }

  /** For a header, whose characters are bytes. */
  text(text: string): string {
    return this.begin()(Buffer.from(text, "latin1"), true).toString("latin1");
  }

  begin(): Scrub {
    let [held, heldClean] = [NOTHING, NOTHING];
    return (chunk, isLast) => {
      const bytes = Buffer.concat([held, chunk]);
      const clean = Buffer.concat([heldClean, chunk]);
      for (const needle of this.#needles) {
        for (let at = bytes.indexOf(needle); at >= 0; at = bytes.indexOf(needle, at + 1))
          clean.fill(STAR, at, at + needle.length);
      }
      const cut = isLast ? bytes.length : this.#lastWordOf(bytes);
      [held, heldClean] = [bytes.subarray(cut), clean.subarray(cut)];
      return clean.subarray(0, cut);
    };
  }

  stream(): Transform {
    const scrub = this.begin();
    return new Transform({
      transform: (chunk, _, done) => done(null, scrub(chunk, false)),
      flush: (done) => done(null, scrub(NOTHING, true)),
    });
  }

  /** Holding back only a true start of a value would let a reader guess it one character at a time. */
  #lastWordOf(bytes: Buffer): number {
    let at = bytes.length;
    while (at > 0 && bytes.length - at < this.#longest - 1 && this.#alphabet.has(bytes.readUInt8(at - 1))) at--;
    return at;
  }
}
