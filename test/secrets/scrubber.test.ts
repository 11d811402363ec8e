import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Receiver, Sender } from "ws";
import { scrubFrames } from "../../runners/daemon/secrets/frames.ts";
import { Scrubber } from "../../runners/daemon/secrets/scrubber.ts";

const SEEDED = { seed: 1, numRuns: 300 };
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
/** Few letters, so that values overlap themselves and each other. None is in an encoding of another. */
const word = (minLength, letters) => fc.string({ unit: fc.constantFrom(...letters), minLength, maxLength: 40 });
const values = fc.array(
  word(2, "x.~").map((text) => text.slice(0, 5)),
  { minLength: 1, maxLength: 3 },
);

function cut(bytes, lengths) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length)
    pieces.push(bytes.subarray(at, at + lengths[pieces.length % lengths.length]));
  return pieces;
}

function scrubbed(secrets, text, lengths) {
  const scrub = new Scrubber(secrets).begin();
  const passed = cut(Buffer.from(text), lengths).map((piece) => scrub(piece, false));
  return Buffer.concat([...passed, scrub(Buffer.alloc(0), true)]).toString();
}

function starred(secrets, text) {
  const isCovered = (at) =>
    secrets.some((value) => [...value].some((_, back) => at >= back && text.startsWith(value, at - back)));
  return [...text].map((char, at) => (isCovered(at) ? "*" : char)).join("");
}

test("however a stream is cut, each value becomes stars and no other byte changes", () => {
  const property = fc.property(values, word(0, "x.~\n"), sizes, (secrets, text, lengths) => {
    expect(scrubbed(secrets, text, lengths)).toBe(starred(secrets, text));
  });
  fc.assert(property, SEEDED);
});

test("a value is found as JSON, in a URL, in hex and at any place in base64", () => {
  const value = fc.string({ minLength: 4 }).map((rest) => `sk-live-${rest}`);
  const property = fc.property(value, fc.string(), sizes, (secret, user, lengths) => {
    for (const spelling of [
      JSON.stringify(secret).slice(1, -1),
      encodeURIComponent(secret),
      Buffer.from(secret).toString("hex"),
    ])
      expect(scrubbed([secret], `\n${spelling}\n`, lengths)).toBe(`\n${"*".repeat(spelling.length)}\n`);
    const stars = scrubbed([secret], btoa(`${user}:${secret}`), lengths).match(/\*/g);
    expect(stars.length).toBeGreaterThanOrEqual((secret.length * 4) / 3 - 2);
  });
  fc.assert(property, SEEDED);
});

test("a line passes at once, and what is held back says nothing of how a value starts", () => {
  const passed = (text) => new Scrubber(["sk-live-1234"]).begin()(Buffer.from(text), false).toString();
  expect(passed("data: 1\n\n")).toBe("data: 1\n\n");
  expect([passed("is sk-l"), passed("is zz-z")]).toEqual(["is ", "is "]);
  expect(passed("a".repeat(10_000)).length).toBeGreaterThan(9900);
});

test("WebSocket messages are scrubbed across fragments, with pings between them", async () => {
  const message = fc.tuple(word(1, "x.~\n"), fc.constantFrom(0, 200, 70_000));
  const property = fc.asyncProperty(
    values,
    fc.array(message, { maxLength: 3 }),
    sizes,
    sizes,
    async (secrets, messages, fragments, chunks) => {
      const frame = (bytes, opcode, fin) =>
        Sender.frame(bytes, { opcode, fin, mask: false, readOnly: true, rsv1: false });
      const frames = messages.flatMap(([text, padding]) => [
        ...cut(Buffer.from(text), fragments).flatMap((piece, at) => frame(piece, at ? 0 : 1, false)),
        ...frame(Buffer.from(text), 9, true),
        ...frame(Buffer.alloc(padding, "\n"), 0, true),
      ]);
      const wire = Buffer.concat(frames);
      const heard = [];
      const receiver = new Receiver()
        .on("message", (bytes) => heard.push(`${bytes}`))
        .on("ping", (bytes) => heard.push(`${bytes}`));
      const scrubbing = scrubFrames(new Scrubber(secrets));
      const finished = new Promise((resolve, reject) =>
        scrubbing.pipe(receiver).on("finish", resolve).on("error", reject),
      );
      for (const piece of cut(wire, wire.length > 5000 ? [...chunks, 9000] : chunks)) scrubbing.write(piece);
      scrubbing.end();
      await finished;
      expect(heard).toEqual(
        messages.flatMap(([text, padding]) => [starred(secrets, text), starred(secrets, text) + "\n".repeat(padding)]),
      );
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 100 });
});
