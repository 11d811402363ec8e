import { type MultipartError, make, type PartInfo } from "multipasta";
import { concat, NO_BYTES } from "../../../../protocol/bytes.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import type { Chunks } from "../../../http/stream.ts";

/** The parser overlooks a closing boundary that is split between its dashes, so the body's end goes in as one piece. */
const TAIL_BYTES = 1024;

export interface Part {
  name: string;
  filename: string | undefined;
  /** It ends only at the next boundary, and throws if the body is cut before that. */
  chunks: Chunks;
}

/** A part's head, some of its bytes, or its end. */
type Piece = PartInfo | Uint8Array | null;

function refusal({ _tag }: MultipartError): SandplaneError {
  if (_tag === "ReachedLimit")
    return new SandplaneError("too_large", `an upload has at most ${LIMITS.uploadFiles} parts`);
  const problem = { InvalidBoundary: "has no boundary", EndNotReached: "was cut short" }[_tag as string];
  return new SandplaneError("invalid", `the multipart body ${problem ?? "has a part with bad headers"}`);
}

async function* piecesOf(contentType: string, body: Chunks): AsyncGenerator<Piece> {
  const pieces: Piece[] = [];
  let failure: MultipartError | undefined;
  let complete = false;
  const add = (piece: Piece): void => void (failure || complete || pieces.push(piece));
  const parser = make({
    headers: { "content-type": contentType },
    maxParts: LIMITS.uploadFiles,
    isFile: () => true,
    onField() {},
    onFile(info) {
      add(info);
      return add;
    },
    onError(error) {
      if (!complete) failure ??= error;
    },
    onDone() {
      complete = true;
    },
  });
  function* after(step: () => void): Generator<Piece> {
    try {
      step();
    } catch {
      failure ??= { _tag: "InvalidDisposition" };
    }
    yield* pieces.splice(0);
    if (failure) throw refusal(failure);
  }
  let tail = NO_BYTES;
  for await (const chunk of body) {
    const bytes = concat([tail, chunk]);
    tail = bytes.subarray(-TAIL_BYTES);
    yield* after(() => parser.write(bytes.subarray(0, -TAIL_BYTES)));
  }
  yield* after(() => parser.write(tail));
  yield* after(() => parser.end());
  if (!complete) throw refusal({ _tag: "EndNotReached" });
}

/** The body is read only as fast as the parts are. What is left unread of one is skipped. */
export async function* partsOf(contentType: string, body: Chunks): AsyncGenerator<Part> {
  const pieces = piecesOf(contentType, body);
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (let { value } = await pieces.next(); value !== null; { value } = await pieces.next()) {
      if (!(value instanceof Uint8Array)) throw refusal({ _tag: "EndNotReached" });
      yield value;
    }
  }
  for await (const piece of pieces) {
    if (piece === null || piece instanceof Uint8Array) continue;
    yield { name: piece.name, filename: piece.filename?.replace(/\\(["\\])/g, "$1"), chunks: chunks() };
  }
}
