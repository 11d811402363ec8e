import { numberAt, OLD_SPARSE_FLAG, textAt } from "./decode.ts";
import { ARCHIVE_LIMITS, BLOCK, type Entry, type Extent, FIELD, refusal, storedBytes } from "./entry.ts";
import type { Input, Reading } from "./input.ts";
import { decimal, type PaxRecord } from "./pax.ts";

const NUMBER_BYTES = 12;
/** Where GNU's own format lists extents. The byte after the list says whether another block of them follows. */
const OLD_LIST = { inHeader: [386, 482], inBlock: [0, 504], realSize: [483, 495] } as const;

function checkCount(entry: Entry, extents: number): void {
  if (extents > ARCHIVE_LIMITS.extents + 1) {
    throw refusal(entry.path, `has more than ${ARCHIVE_LIMITS.extents} holes`, "too_large");
  }
}

function* oldMap(entry: Entry, header: Buffer, input: Input): Reading<number[]> {
  const numbers: number[] = [];
  for (let block = header, blocks = 0; ; block = yield* input.exactly(BLOCK)) {
    const [start, end] = block === header ? OLD_LIST.inHeader : OLD_LIST.inBlock;
    for (let at = start; at < end && block[at]; at += NUMBER_BYTES)
      numbers.push(numberAt(block, [at, at + NUMBER_BYTES]));
    if (!block[end]) return numbers;
    checkCount(entry, Math.max(++blocks, numbers.length / 2));
  }
}

/** Format 1.0 starts the data with lines of numbers: how many extents there are, then each one's two. */
function* mapInData(entry: Entry, input: Input): Reading<number[]> {
  const numbers: number[] = [];
  let wanted = 1;
  let rest = "";
  while (numbers.length < wanted) {
    if (entry.size < BLOCK || rest.length > BLOCK) return [Number.NaN];
    entry.size -= BLOCK;
    const lines = (rest + (yield* input.exactly(BLOCK)).toString("latin1")).split("\n");
    rest = lines.pop() as string;
    numbers.push(...lines.map(decimal));
    checkCount(entry, numbers[0] ?? 0);
    wanted = 1 + 2 * (numbers[0] ?? 0);
  }
  return Number.isNaN(wanted) ? [wanted] : numbers.slice(1, wanted);
}

export function isSparse(header: Buffer, records: PaxRecord[]): boolean {
  return textAt(header, FIELD.type) === OLD_SPARSE_FLAG || records.some(([key]) => key.startsWith("GNU.sparse."));
}

/** Gives a sparse file its extents and real size, from any of GNU tar's four formats. */
export function* readSparse(entry: Entry, header: Buffer, records: PaxRecord[], input: Input): Reading<void> {
  const values = (keys: RegExp): number[] =>
    records.flatMap(([key, value]) => (keys.test(key) ? value.split(",").map(decimal) : []));
  let [size = Number.NaN] = values(/^GNU\.sparse\.(real)?size$/);
  let numbers = values(/^GNU\.sparse\.(map|offset|numbytes)$/);
  if (textAt(header, FIELD.type) === OLD_SPARSE_FLAG) {
    size = numberAt(header, OLD_LIST.realSize);
    numbers = yield* oldMap(entry, header, input);
  } else if (values(/^GNU\.sparse\.major$/)[0] === 1) {
    numbers = yield* mapInData(entry, input);
  }

  const extents: Extent[] = [];
  let end = 0;
  for (let at = 0; at < numbers.length; at += 2) {
    const [offset = Number.NaN, length = Number.NaN] = numbers.slice(at, at + 2);
    end = offset >= end && length >= 0 ? offset + length : Number.NaN;
    if (length > 0) extents.push([offset, length]);
  }
  const stored = entry.size;
  Object.assign(entry, { size, extents });
  if (!(end <= size) || storedBytes(entry) !== stored) throw refusal(entry.path, "has a malformed sparse map");
}
