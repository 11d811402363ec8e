import { freemem, totalmem } from "node:os";
import { messageOf, SandplaneError } from "../../protocol/errors.ts";
import type { Correction, SandboxSpec } from "../../protocol/link.ts";
import { PROFILES } from "../../protocol/profiles.ts";
import type { Run } from "./run.ts";
import { type Prepare, Sandbox, type SandboxContext } from "./sandbox.ts";
import { gone } from "./sandbox-record.ts";
import type { ExecRecord, SandboxRecord } from "./store.ts";

/** Capacity is overcommitted, so a runner declines when memory really is short. */
const MEMORY_RESERVE = Math.min(512 * 1024 * 1024, totalmem() * 0.05);

/** Stands for the spec of a sandbox that was deleted before its start arrived. */
const UNKNOWN: Pick<SandboxSpec, "tenantId" | "setup" | "network" | "secrets" | "limits" | "env"> = {
  tenantId: "",
  network: "off",
  secrets: [],
  setup: { isolation: "host", image: "", readOnlyRoot: true, readOnlyWorkspace: true, allowRoot: false, mounts: [] },
  limits: PROFILES.default.limits,
  env: {},
};

function neverStarted(id: string, { tenantId, setup, network, secrets, limits, env } = UNKNOWN): SandboxRecord {
  const lifetime = { idleMs: 0, expiresAt: null, onTtl: "delete" } as const;
  return {
    id,
    generation: 0,
    state: "stopped",
    slot: null,
    tenantId,
    setup,
    network,
    secrets,
    limits,
    env,
    ...lifetime,
  };
}

/** The sandboxes of this host, by id. */
export class Sandboxes {
  readonly #context: SandboxContext;
  readonly #all = new Map<string, Sandbox>();

  constructor(context: Omit<SandboxContext, "onRemoved">) {
    this.#context = { ...context, onRemoved: (id) => this.#all.delete(id) };
  }

  async adopt(runningExecs: ExecRecord[]): Promise<void> {
    const { store, guests } = this.#context;
    const records = store.sandboxes().filter(({ slot }) => slot);
    const execsOf = Map.groupBy(runningExecs, ({ sandboxId }) => sandboxId);
    await this.#each(records, (record) => this.#add(record).adopt(execsOf.get(record.id)?.map(({ id }) => id) ?? []));
    await guests.sweep(new Set(records.map(({ slot }) => slot ?? "")));
  }

  find(id: string): Sandbox | undefined {
    return this.#all.get(id);
  }

  get(id: string): Sandbox {
    const sandbox = this.#all.get(id);
    if (sandbox && sandbox.record.state !== "deleted") return sandbox;
    const record = sandbox?.record ?? this.#context.store.sandbox(id);
    throw record ? gone(record) : new SandplaneError("not_found", `sandbox ${id} is not on its runner`);
  }

  imagesInUse(): Set<string> {
    return new Set([...this.#all.values()].flatMap(({ record }) => record.imageId ?? []));
  }

  known(id: string): boolean {
    return this.#all.has(id) || this.#context.store.sandbox(id) !== undefined;
  }

  /** The control plane answers `sandbox_stopped` by admitting the sandbox again. */
  running(id: string, or?: "or paused"): Run {
    const { run, record } = this.get(id);
    const details = { generation: record.generation };
    if (!run || record.state === "stopped")
      throw new SandplaneError("sandbox_stopped", `sandbox ${id} is stopped`, details);
    if (record.state === "running" || or) return run;
    throw new SandplaneError("sandbox_paused", `sandbox ${id} is paused: resume it first`, details);
  }

  async start(spec: SandboxSpec, prepare?: Prepare): Promise<void> {
    const isNew = spec.generation === 1 && !this.known(spec.id);
    if (!this.find(spec.id)?.run && freemem() < MEMORY_RESERVE) {
      throw new SandplaneError("no_runner", "the runner is short of memory");
    }
    await (isNew ? this.#add(neverStarted(spec.id, spec)) : this.get(spec.id)).start(spec, prepare);
  }

  /** An unknown id leaves a record too, which refuses a start that arrives late. */
  delete(id: string): Promise<void> {
    const sandbox = this.find(id) ?? this.#add(this.#context.store.sandbox(id) ?? neverStarted(id));
    return sandbox.delete("it was deleted");
  }

  /** Each correction has taken its turn when this returns, so later calls come after it. */
  correct(corrections: Correction[]): void {
    void this.#each(corrections, async ({ id, generation, action }) => {
      if (action === "delete") return this.delete(id);
      if (action === "unknown")
        this.#context.log.warn({ sandboxId: id }, "the control plane does not know this sandbox; its files are kept");
      return this.find(id)?.stop("the control plane did not have it as running", generation);
    });
  }

  async close(stop: boolean): Promise<void> {
    await this.#each(
      [...this.#all.values()].map((sandbox) => ({ id: sandbox.record.id, sandbox })),
      async ({ sandbox }) => {
        sandbox.abandonFilling("its runner was stopped");
        if (stop) await sandbox.stop("its runner was stopped").finally(() => sandbox.close());
        else await sandbox.close();
      },
    );
  }

  #add(record: SandboxRecord): Sandbox {
    const sandbox = new Sandbox(record, this.#context);
    this.#all.set(record.id, sandbox);
    return sandbox;
  }

  /** One sandbox's trouble must not hold up the others. */
  async #each<T extends { id: string }>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
    const report = (id: string, error: unknown): void =>
      this.#context.log.error({ sandboxId: id, cause: messageOf(error) }, "failed");
    await Promise.all(items.map((item) => work(item).catch((error) => report(item.id, error))));
  }
}
