import { z } from "zod";
import { type RunEnd, RunEvent } from "../../protocol/api/code.ts";
import type { ExecEnd } from "../../protocol/api/execs.ts";
import { concat, toText } from "../../protocol/bytes.ts";
import { REFUSALS, RUN_CODE, type RunLine } from "../../protocol/code.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { OutputReader } from "../execs/reader.ts";

/** `offset` is where the next event begins. */
export type OnEvent = (event: RunEvent, offset: number) => void | Promise<void>;

const NEWLINE = 10;
/** The guest keeps to less, but is not trusted to. */
const MOST_BYTES = LIMITS.runLogBytes + LIMITS.runResultBytes + LIMITS.jsonFrameBytes;

const Line = RunEvent.or(z.object({ type: z.literal("refused"), code: z.enum(REFUSALS), message: z.string() }));

const notARun = (): SandplaneError => new SandplaneError("invalid", "this exec's output is not that of a run of code");

function eventOf(line: Uint8Array): RunEvent {
  let parsed: RunLine;
  try {
    parsed = Line.parse(JSON.parse(toText(line)));
  } catch {
    throw notARun();
  }
  if (parsed.type === "refused") throw new SandplaneError(parsed.code, parsed.message);
  return parsed;
}

/** The end of a run that its guest could not report. */
function endAfter(end: ExecEnd | null): RunEnd {
  if (end?.reason === "spawn_failed" && end.message.startsWith(RUN_CODE))
    throw new SandplaneError("not_supported", "this sandbox cannot run code yet: upgrade its runner and restart it");
  if (end?.reason !== "lost" && end?.reason !== "killed") throw notARun();
  const value = end.reason === "lost" ? `the run was lost: ${end.message}` : "the sandbox was stopped";
  const error = { name: "KernelDied", value, traceback: "" };
  return { status: "kernel_died", error, executionCount: null, truncated: false };
}

/** Turns the stdout of a run's exec into its events, of which the last is always `end`. */
export class RunDecoder {
  readonly #onEvent: OnEvent;
  #partial: Uint8Array[] = [];
  #offset: number;
  #ended = false;

  constructor(onEvent: OnEvent, offset = 0) {
    this.#onEvent = onEvent;
    this.#offset = offset;
  }

  async push(bytes: Uint8Array): Promise<void> {
    if (this.#offset + bytes.length > MOST_BYTES) throw notARun();
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0 && !this.#ended; end = bytes.indexOf(NEWLINE, start)) {
      const event = eventOf(concat([...this.#partial.splice(0), bytes.subarray(start, end)]));
      start = end + 1;
      this.#ended = event.type === "end";
      await this.#onEvent(event, this.#offset + start);
    }
    this.#partial.push(bytes.slice(start));
    this.#offset += bytes.length;
  }

  async finish(end: ExecEnd | null): Promise<void> {
    if (!this.#ended) await this.#onEvent({ type: "end", ...endAfter(end) }, this.#offset);
  }

  async readAll(reader: OutputReader): Promise<void> {
    const { end } = await reader.copyTo((_, bytes) => this.push(bytes));
    await this.finish(end);
  }
}
