import type { CodeContext, CodeRun, CreateContext, CreateRun, RunEvent } from "../../protocol/api/code.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { type CallOptions, type Http, segment } from "./http.ts";
import { resume } from "./resume.ts";
import { messagesOf } from "./streams.ts";

export type RunOptions = Omit<CreateRun, "code" | "wait"> & CallOptions;

/** A run of code, running or ended. Iterating over it gives its events from the start. */
export class RunHandle implements AsyncIterable<RunEvent> {
  readonly id: string;
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, runsPath: string, id: string) {
    this.id = id;
    this.#http = http;
    this.#path = `${runsPath}/${segment(id)}`;
  }

  /** Output and results as they come, and last of all the end. */
  events({ signal }: CallOptions = {}): AsyncGenerator<RunEvent, void> {
    const headers = { "last-event-id": "0" };
    return resume(this.#http, {
      request: () => ({ method: "GET", path: `${this.#path}/events`, headers, signal }),
      async *read(body) {
        for await (const { id, event, data } of messagesOf(body)) {
          if (event === "error") throw SandplaneError.from(JSON.parse(data).error);
          if (id) headers["last-event-id"] = id;
          yield JSON.parse(data) as RunEvent;
          if (event === "end") return true;
        }
        return false;
      },
    });
  }

  [Symbol.asyncIterator](): AsyncGenerator<RunEvent, void> {
    return this.events();
  }

  /** The context keeps its state. */
  interrupt({ signal }: CallOptions = {}): Promise<void> {
    return this.#http.call({ method: "POST", path: `${this.#path}/interrupt`, signal });
  }

  wait({ signal }: CallOptions = {}): Promise<CodeRun> {
    return this.#http.call({ method: "GET", path: this.#path, patient: true, signal });
  }
}

/** The runs of code in one sandbox. */
export class Runs {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, sandboxPath: string) {
    this.#http = http;
    this.#path = `${sandboxPath}/runs`;
  }

  run(code: string, options: RunOptions = {}): Promise<CodeRun> {
    return this.#create(code, options, true);
  }

  /** It has no timeout unless given one. */
  async start(code: string, options: RunOptions = {}): Promise<RunHandle> {
    return this.handle((await this.#create<{ id: string }>(code, options, false)).id);
  }

  handle(id: string): RunHandle {
    return new RunHandle(this.#http, this.#path, id);
  }

  /** An id runs at most once, which makes every retry a question about the same run. */
  #create<Result>(code: string, { id = newId("ex"), signal, ...rest }: RunOptions, wait: boolean): Promise<Result> {
    const body = { ...rest, id, code, wait };
    return this.#http.call({ method: "POST", path: this.#path, body, patient: wait, signal });
  }
}

/** Each context has a kernel, and so a state, of its own. */
export class Contexts {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, sandboxPath: string) {
    this.#http = http;
    this.#path = `${sandboxPath}/contexts`;
  }

  create({ signal, ...body }: CreateContext & CallOptions = {}): Promise<CodeContext> {
    return this.#http.call({ method: "POST", path: this.#path, body, once: true, signal });
  }

  async list({ signal }: CallOptions = {}): Promise<CodeContext[]> {
    return (await this.#http.call<{ items: CodeContext[] }>({ method: "GET", path: this.#path, signal })).items;
  }

  restart(id: string, { signal }: CallOptions = {}): Promise<void> {
    return this.#http.call({ method: "POST", path: `${this.#path}/${segment(id)}/restart`, once: true, signal });
  }

  delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    return this.#http.call({ method: "DELETE", path: `${this.#path}/${segment(id)}`, once: true, signal });
  }
}
