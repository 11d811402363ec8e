import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ProcessRef } from "../../protocol/processes.ts";
import type { ProcessRecord } from "./store.ts";

interface Entry {
  process: ProcessRecord;
  ended: boolean;
}

/** One run's processes by exec id: those that run, and the latest whose ends no client has had. */
export class ProcessTable {
  readonly #entries = new Map<string, Entry>();

  add(id: string, process: ProcessRecord): void {
    this.#entries.set(id, { process, ended: false });
  }

  get(id: string): ProcessRecord | undefined {
    return this.#entries.get(id)?.process;
  }

  end(id: string): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    entry.ended = true;
    const ended = [...this.#entries].filter(([, each]) => each.ended);
    for (const [old] of ended.slice(0, -LIMITS.unreadProcesses)) this.#entries.delete(old);
  }

  forget(id: string): void {
    if (this.#entries.get(id)?.ended) this.#entries.delete(id);
  }

  /** The id of the newest that matches, and one that runs before one that has ended. */
  find({ selector, terminal }: ProcessRef, orEnded: boolean): string {
    const matches = [...this.#entries].filter(([, { process }]) =>
      "pid" in selector ? process.pid === selector.pid : process.tag === selector.tag,
    );
    const found = matches.findLast(([, { ended }]) => !ended) ?? (orEnded ? matches.at(-1) : undefined);
    const name = "pid" in selector ? `pid ${selector.pid}` : `tag ${selector.tag}`;
    if (!found) throw new SandplaneError("not_found", `process with ${name} not found`, { field: "process" });
    const [id, { process }] = found;
    if (terminal === undefined || terminal === process.terminal) return id;
    const has = terminal ? "no terminal: use its stdin" : "a terminal: send input to that, and Ctrl+D to end it";
    throw new SandplaneError("conflict", `the process with ${name} has ${has}`);
  }
}
