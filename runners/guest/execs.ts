import type { SignalName } from "../../protocol/api/execs.ts";
import { NO_BYTES } from "../../protocol/bytes.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Outcome } from "../../protocol/guest.ts";
import type { ProcessSpec } from "../../protocol/link.ts";
import type { ProcessList } from "../../protocol/processes.ts";
import { Exec } from "./exec.ts";
import type { Freezer } from "./freezer.ts";
import { workloadPids } from "./procs.ts";
import { Reaper } from "./reaper.ts";
import { killTree, type Tree, type Trees } from "./tree.ts";

const REMEMBERED_KILLS = 256;
const SWEEP_MS = 200;

/** The sandbox's execs, by id. */
export class Execs {
  readonly #trees: Trees;
  readonly #freezer: Freezer;
  readonly #reaper = new Reaper(() => this.#sweepSoon());
  /** Promises, because calls about an exec can overtake its input. */
  readonly #execs = new Map<string, Promise<Exec>>();
  /** The trees of ended execs that left processes behind. */
  readonly #lingering = new Map<string, Tree>();
  readonly #listed = new Set<Exec>();
  readonly #kills: string[] = [];
  #sweep: Timer | undefined;

  constructor(trees: Trees, freezer: Freezer) {
    this.#freezer = freezer;
    this.#trees = trees;
  }

  quietMs(): number | null {
    return workloadPids().length > 0 ? null : performance.now() - this.#reaper.lastExitAt;
  }

  async start(id: string, spec: ProcessSpec, call: Call): Promise<Outcome> {
    if (this.#execs.has(id)) throw new SandplaneError("conflict", `exec ${id} has already started`);
    const starting = call.collect().then(async (input) => {
      const exec = await this.#freezer.whenThawed(
        () => new Exec(spec, input[Channel.data] ?? NO_BYTES, this.#trees.plant(), this.#reaper, this.#freezer),
      );
      if (exec.listed) this.#listed.add(exec);
      void exec.outcome.then(() => this.#listed.delete(exec));
      // After the answer has left: nobody waits for this.
      void exec.outcome.then(() => setImmediate(() => this.#retire(id, exec.tree)));
      return exec;
    });
    this.#execs.set(id, starting);
    starting.catch(() => this.#execs.delete(id));
    return (await starting).sendTo(call, {});
  }

  async get(id: string): Promise<Exec> {
    const exec = await this.#execs.get(id)?.catch(() => undefined);
    if (!exec) throw new SandplaneError("not_found", `the guest never started exec ${id}`);
    return exec;
  }

  list(): ProcessList {
    return [...this.#listed].flatMap(({ listed }) => listed ?? []);
  }

  async signal(id: string, signal: SignalName, killId: string): Promise<void> {
    if (this.#kills.includes(killId)) return;
    if (this.#kills.push(killId) > REMEMBERED_KILLS) this.#kills.shift();
    const exec = await this.#freezer.whenThawed(() => this.#execs.get(id));
    const tree = exec?.tree ?? this.#lingering.get(id);
    if (!tree) return;
    if (signal === "SIGKILL") return exec ? exec.end("killed") : killTree(tree);
    for (const pid of tree.members()) {
      try {
        process.kill(pid, signal);
      } catch {
        // It exited first.
      }
    }
  }

  forget(ids: string[]): void {
    for (const id of ids) this.#execs.delete(id);
  }

  forgetExcept(ids: string[]): void {
    this.forget([...this.#execs.keys()].filter((id) => !ids.includes(id)));
  }

  #retire(id: string, tree: Tree): void {
    if (tree.members().length > 0) {
      this.#lingering.set(id, tree);
    } else {
      this.#lingering.delete(id);
      tree.release();
    }
  }

  #sweepSoon(): void {
    this.#sweep ??= setTimeout(() => {
      this.#sweep = undefined;
      for (const [id, tree] of this.#lingering) this.#retire(id, tree);
    }, SWEEP_MS);
  }
}
