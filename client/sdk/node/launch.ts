import { hasCode, messageOf } from "../../../protocol/errors.ts";
import type { ExecHandle } from "../exec-handle.ts";
import type { SandboxHandle } from "../sandbox-handle.ts";
import type { CreateOptions } from "../sandboxes.ts";
import { Sandplane } from "../sandplane.ts";
import { keepAlive, SAFETY_TTL_MS } from "./temporary.ts";

export interface Mount {
  path: string;
  target: string;
  mode: "ro" | "rw";
}

export interface SpawnOptions {
  /** The program. No shell reads it. */
  command: string;
  args?: readonly string[] | undefined;
  /** None of this process's own variables is passed on. */
  env?: Record<string, string | undefined> | undefined;
  cwd?: string | undefined;
  image?: string | undefined;
  mounts?: readonly Mount[] | undefined;
  /** More settings for the new sandbox. */
  create?: CreateOptions | undefined;
  /** Runs it here, and keeps this sandbox, instead of making one and deleting it afterwards. */
  sandbox?: SandboxHandle | undefined;
  /** By default, the one that `SANDPLANE_URL` and `SANDPLANE_TOKEN` name. */
  plane?: Sandplane | undefined;
}

/** The sandbox and the exec behind one spawned process. */
export class Launch {
  readonly #options: SpawnOptions;
  #temporary: { sandbox: SandboxHandle; stopRenewing: () => void } | undefined;
  #exec: ExecHandle | undefined;
  #released: Promise<void> | undefined;

  constructor(options: SpawnOptions) {
    const { sandbox, image, mounts, create } = options;
    if (sandbox && (image || mounts?.length || create)) {
      throw new TypeError("image, mounts and create describe a new sandbox, so they cannot go with sandbox");
    }
    // A name could lead to a sandbox that exists, which would then be deleted.
    if (create?.name !== undefined) throw new TypeError("a named sandbox is not temporary: pass it as sandbox");
    this.#options = options;
  }

  /** Resolves once the program has started. */
  async start(): Promise<ExecHandle> {
    const { command, args = [], env = {}, cwd } = this.#options;
    const sandbox = this.#options.sandbox ?? (await this.#create());
    const named = Object.entries(env).filter((pair): pair is [string, string] => pair[1] !== undefined);
    const exec = await sandbox.start([command, ...args], { env: Object.fromEntries(named), cwd, openStdin: true });
    this.#exec = exec;
    // An exec is accepted before it is spawned, but a write is answered only afterwards.
    await exec.write("").catch((error) => hasCode(error, "conflict") || Promise.reject(error));
    const { end } = await exec.get();
    if (end?.reason !== "spawn_failed") return exec;
    const code = end.message.endsWith("no such program") ? "ENOENT" : undefined;
    throw Object.assign(new Error(`could not start: ${end.message}`), { code });
  }

  /** Deletes a temporary sandbox. In any other, it kills a process that is `abandoned`. */
  release(abandoned: boolean): Promise<void> {
    this.#temporary?.stopRenewing();
    this.#released ??= (this.#temporary?.sandbox.delete() ?? (abandoned ? this.#exec?.kill() : undefined))?.catch(
      (error) => process.emitWarning(`sandplane could not clean up after a process: ${messageOf(error)}`),
    );
    return this.#released ?? Promise.resolve();
  }

  async #create(): Promise<SandboxHandle> {
    const { plane = new Sandplane(), image, mounts, create } = this.#options;
    const sandbox = await plane.sandboxes.create({
      ttlMs: SAFETY_TTL_MS,
      ...create,
      ...(image && { image }),
      ...(mounts?.length && { mounts: [...mounts] }),
    });
    this.#temporary = { sandbox, stopRenewing: create?.ttlMs === undefined ? keepAlive(sandbox) : () => {} };
    return sandbox;
  }
}
