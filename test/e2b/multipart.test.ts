import * as fc from "fast-check";
import { expect, test } from "vitest";
import { partsOf } from "../../src/compat/e2b/files/multipart.ts";

const TYPE = "multipart/form-data; boundary=--a-b";
const Content = fc
  .array(fc.constantFrom("\r", "\n", "\r\n", "-", "--", "\r\n----a-", "é", "x".repeat(700)), { maxLength: 12 })
  .map((pieces) => pieces.join(""));
const Upload = fc.tuple(
  fc.array(Content, { minLength: 1, maxLength: 4 }),
  fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 10, max: 3000 })),
);

function bodyOf(contents) {
  const head = (n) =>
    `----a-b\r\nContent-Disposition: form-data; name="file"; filename="/d/é${n}"\r\nContent-Type: text/plain\r\n\r\n`;
  return Buffer.from(`${contents.map((text, n) => `${head(n)}${text}\r\n`).join("")}----a-b--\r\n`);
}

async function read(body, size, whole = []) {
  const chunks = Array.from({ length: Math.ceil(body.length / size) }, (_, n) =>
    body.subarray(n * size, (n + 1) * size),
  );
  for await (const part of partsOf(TYPE, chunks))
    whole.push([part.filename, `${Buffer.concat(await Array.fromAsync(part.chunks))}`]);
  return whole;
}

const named = (contents) => contents.map((text, n) => [`/d/é${n}`, text]);

test("parts come out as they went in, however the body is split", () =>
  fc.assert(
    fc.asyncProperty(Upload, async ([contents, size]) => {
      expect(await read(bodyOf(contents), size)).toEqual(named(contents));
    }),
    { seed: 1, numRuns: 500 },
  ));

test("a cut body fails, and no part of it passes for whole that is not", () =>
  fc.assert(
    fc.asyncProperty(Upload, fc.nat(), async ([contents, size], cut) => {
      const [body, whole] = [bodyOf(contents), []];
      await expect(read(body.subarray(0, cut % (body.length - 2)), size, whole)).rejects.toThrow(/multipart body/);
      expect(whole).toEqual(named(contents).slice(0, whole.length));
    }),
    { seed: 1, numRuns: 500 },
  ));
