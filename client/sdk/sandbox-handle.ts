import type { CodeRun } from "../../protocol/api/code.ts";
import type { ForkSandbox, PatchSandbox, Sandbox } from "../../protocol/api/sandboxes.ts";
import type { CreateSnapshot, Snapshot } from "../../protocol/api/snapshots.ts";
import { Contexts, type RunOptions, Runs } from "./code.ts";
import { type CreationOptions, creation, keyed } from "./creation.ts";
import type { EndedExec, ExecHandle } from "./exec-handle.ts";
import { type Command, type ExecOptions, Execs, type StartOptions } from "./execs.ts";
import { Files } from "./files.ts";
import { Forward } from "./forward.ts";
import { type ApiRequest, type CallOptions, type Http, segment } from "./http.ts";
import { Previews } from "./previews.ts";
import { encodeSeed, type SeedOptions } from "./seed.ts";
import { type Metrics, Usage } from "./usage.ts";

export type ForkOptions = ForkSandbox & CreationOptions;

export class SandboxHandle implements AsyncDisposable {
  readonly id: string;
  /** The sandbox as the server last described it. */
  info: Sandbox;
  readonly execs: Execs;
  readonly runs: Runs;
  readonly contexts: Contexts;
  readonly files: Files;
  readonly previews: Previews;
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, info: Sandbox) {
    this.id = info.id;
    this.info = info;
    this.#http = http;
    this.#path = `/sandboxes/${segment(info.id)}`;
    this.execs = new Execs(http, this.#path);
    this.runs = new Runs(http, this.#path);
    this.contexts = new Contexts(http, this.#path);
    this.files = new Files(http, this.#path);
    this.previews = new Previews(http, this.#path);
  }

  /** Runs a command to its end. A command that fails is a result like any other: look at `end`. */
  exec(command: Command, options?: ExecOptions): Promise<EndedExec> {
    return this.execs.run(command, options);
  }

  /** Starts a command, which has no timeout unless given one, and returns a handle on it. */
  start(command: Command, options?: StartOptions): Promise<ExecHandle> {
    return this.execs.start(command, options);
  }

  /** Runs code in a context that keeps its state. Code that fails is a result like any other: look at `status`. */
  runCode(code: string, options?: RunOptions): Promise<CodeRun> {
    return this.runs.run(code, options);
  }

  /** Asks for leave to reach a port over plain TCP, and returns what makes the connections. */
  forward(port: number, options?: CallOptions): Promise<Forward> {
    return Forward.open(this.#http, `${this.#path}/ports/${segment(`${port}`)}/forward`, options);
  }

  /** What it is using now. */
  metrics(options?: CallOptions): Promise<Metrics> {
    return new Usage(this.#http).metrics(this.id, options);
  }

  refresh({ signal }: CallOptions = {}): Promise<Sandbox> {
    return this.#describe({ method: "GET", path: this.#path, signal });
  }

  update({ signal, ...body }: PatchSandbox & CallOptions): Promise<Sandbox> {
    return this.#describe({ method: "PATCH", path: this.#path, body, signal });
  }

  /** Ends its processes and keeps its files. The next exec starts it again. */
  stop({ signal }: CallOptions = {}): Promise<Sandbox> {
    return this.#describe({ method: "POST", path: `${this.#path}/stop`, signal });
  }

  /** Freezes its processes. Its files can still be read. */
  pause({ signal }: CallOptions = {}): Promise<Sandbox> {
    return this.#describe({ method: "POST", path: `${this.#path}/pause`, signal });
  }

  /** Continues a paused sandbox, or starts a stopped one. */
  resume({ signal }: CallOptions = {}): Promise<Sandbox> {
    return this.#describe({ method: "POST", path: `${this.#path}/resume`, signal });
  }

  /** Stores its files as they are now. */
  snapshot({ signal, ...body }: CreateSnapshot & CallOptions = {}): Promise<Snapshot> {
    return this.#http.call(keyed(`${this.#path}/snapshots`, body, signal));
  }

  /** Makes an independent sandbox with a copy of this one's files, and none of its processes. */
  async fork(options: ForkOptions = {}): Promise<SandboxHandle> {
    return new SandboxHandle(this.#http, await this.#http.call(creation(`${this.#path}/fork`, options)));
  }

  /** Fills a folder from git or a tarball. */
  async seed({ signal, ...seed }: SeedOptions & CallOptions): Promise<void> {
    await this.#http.call(keyed(`${this.#path}/seed`, encodeSeed(seed), signal));
  }

  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#http.call({ method: "DELETE", path: this.#path, signal });
    this.info = { ...this.info, state: "deleted" };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.delete();
  }

  toJSON(): Sandbox {
    return this.info;
  }

  async #describe(request: ApiRequest): Promise<Sandbox> {
    this.info = await this.#http.call<Sandbox>(request);
    return this.info;
  }
}
