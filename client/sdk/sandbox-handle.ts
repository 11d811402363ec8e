import type { PatchSandbox, Sandbox } from "../../protocol/api/sandboxes.ts";
import type { EndedExec, ExecHandle } from "./exec-handle.ts";
import { type Command, type ExecOptions, Execs, type StartOptions } from "./execs.ts";
import { type ApiRequest, type CallOptions, type Http, segment } from "./http.ts";

export class SandboxHandle implements AsyncDisposable {
  readonly id: string;
  /** The sandbox as the server last described it. */
  info: Sandbox;
  readonly execs: Execs;
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, info: Sandbox) {
    this.id = info.id;
    this.info = info;
    this.#http = http;
    this.#path = `/sandboxes/${segment(info.id)}`;
    this.execs = new Execs(http, this.#path);
  }

  /** Runs a command to its end. A command that fails is a result like any other: look at `end`. */
  exec(command: Command, options?: ExecOptions): Promise<EndedExec> {
    return this.execs.run(command, options);
  }

  /** Starts a command, which has no timeout unless given one, and returns a handle on it. */
  start(command: Command, options?: StartOptions): Promise<ExecHandle> {
    return this.execs.start(command, options);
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
