import { expect, test } from "vitest";
import { RecordReader } from "../../runners/guest/code/records.ts";
import { fc, pieceSizes, split } from "../protocol/property.ts";

const MARK = "\x1emark";
const text = fc.array(fc.constantFrom("a", "\n", "é", "😀", "\x1e", "\x1emar")).map((parts) => parts.join(""));

function framed(record) {
  const json = Buffer.from(JSON.stringify(record));
  const pieces = [];
  for (let at = 0; at < json.length; at += 7)
    pieces.push(Buffer.from(MARK + (at + 7 < json.length ? "+" : ".")), json.subarray(at, at + 7), Buffer.from("\n"));
  return pieces;
}

test("text and records come apart again, however the pipe cuts them", () => {
  const turns = fc.array(fc.tuple(text, fc.record({ text })));
  const property = fc.property(turns, pieceSizes(40), (sent, sizes) => {
    const bytes = Buffer.concat(sent.flatMap(([plain, record]) => [Buffer.from(plain), ...framed(record)]));
    const reader = new RecordReader(MARK);
    const got = [];
    let plain = "";
    for (const piece of split(bytes, sizes))
      for (const item of reader.read(piece)) {
        if (typeof item !== "string") got.push([plain, item]);
        plain = typeof item === "string" ? plain + item : "";
      }
    expect(got).toEqual(sent);
  });
  fc.assert(property);
});
