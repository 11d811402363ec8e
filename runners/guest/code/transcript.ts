import type { CodeError } from "../../../protocol/api/code.ts";
import { toBytes } from "../../../protocol/bytes.ts";
import { Channel } from "../../../protocol/call.ts";
import type { RunLine } from "../../../protocol/code.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { Backlog } from "../backlog.ts";
import { isObject, type KernelRecord } from "./records.ts";

const ERROR_LENGTH = 32_768;

const plain = (text: unknown): string => (typeof text === "string" ? Bun.stripANSI(text) : "");
const lineOf = (line: RunLine): Uint8Array => toBytes(`${JSON.stringify(line)}\n`);

/** The output of a run's exec, within the limits of a run. */
export class Transcript {
  readonly backlog = new Backlog();
  truncated = false;
  error: CodeError | null = null;
  readonly #room = { logs: LIMITS.runLogBytes, results: LIMITS.runResultBytes };

  write(line: RunLine): void {
    this.backlog.push(Channel.stdout, lineOf(line));
  }

  /** Resolves once there is room for more. */
  add({ type, text, main, data, name, value, traceback }: KernelRecord): Promise<void> {
    if ((type === "stdout" || type === "stderr") && typeof text === "string") {
      // Later text that would fit must not follow a gap.
      if (this.#room.logs === 0 || !this.#fit("logs", { type, text })) this.#room.logs = 0;
    } else if (type === "result" && isObject(data)) {
      this.#fit("results", { type, main: main === true, data });
    } else if (type === "error") {
      this.error = {
        name: plain(name).slice(0, ERROR_LENGTH),
        value: plain(value).slice(0, ERROR_LENGTH),
        traceback: plain(traceback).slice(-ERROR_LENGTH),
      };
    } else {
      this.truncated = true;
    }
    return this.backlog.room();
  }

  #fit(kind: "logs" | "results", line: RunLine): boolean {
    const bytes = lineOf(line);
    const fits = bytes.length < this.#room[kind];
    if (fits) {
      this.#room[kind] -= bytes.length;
      this.backlog.push(Channel.stdout, bytes);
    } else this.truncated = true;
    return fits;
  }
}
