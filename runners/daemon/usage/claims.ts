import { MOST_AMOUNT } from "../../../protocol/usage.ts";

/** Divides a sandbox's measured cpu time among the tokens whose execs used it. The parts always add up to the whole. */
export class Claims {
  readonly #running = new Map<string, { actor: string | undefined; givenMs: number }>();
  readonly #owedMs = new Map<string | undefined, number>();

  get running(): number {
    return this.#running.size;
  }

  started(id: string, actor: string | undefined): void {
    this.#running.set(id, { actor, givenMs: 0 });
  }

  /** `cpuMs` is the guest's word, so it decides only who pays and never how much. */
  ended(id: string, cpuMs: number): void {
    const exec = this.#running.get(id);
    if (!exec) return;
    this.#running.delete(id);
    this.#owedMs.set(
      exec.actor,
      (this.#owedMs.get(exec.actor) ?? 0) + Math.max(0, Math.min(cpuMs, MOST_AMOUNT) - exec.givenMs),
    );
  }

  /** Execs that have ended come first, and those that run share the rest. With none, it belongs to no actor. */
  divide(cpuMs: number): Array<[actor: string | undefined, cpuMs: number]> {
    const owed = [...this.#owedMs.values()].reduce((sum, ms) => sum + ms, 0);
    const scale = owed > cpuMs ? cpuMs / owed : 1;
    const parts = [...this.#owedMs].map(([actor, ms]): [string | undefined, number] => [actor, ms * scale]);
    this.#owedMs.clear();
    const rest = Math.max(0, cpuMs - owed);
    if (this.running === 0) return [...parts, [undefined, rest]];
    for (const exec of this.#running.values()) {
      exec.givenMs += rest / this.running;
      parts.push([exec.actor, rest / this.running]);
    }
    return parts;
  }
}
