import type { CreateExec, ExecSummary } from "../../protocol/api/execs.ts";
import { toText } from "../../protocol/bytes.ts";
import { hasCode } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { fromBase64, toBase64 } from "./base64.ts";
import { type EndedExec, ExecHandle, type ResultOptions } from "./exec-handle.ts";
import type { CallOptions, Http } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";
import { bytesOf } from "./stdin.ts";

/** A line for the shell, a program and its arguments, or one of the profile's tools. */
export type Command = string | readonly string[] | { tool: string; params?: CreateExec["params"] };

export interface StartOptions
  extends CallOptions,
    Omit<CreateExec, "command" | "argv" | "tool" | "params" | "stdin" | "encoding" | "wait"> {
  stdin?: string | Uint8Array | undefined;
}

export type ExecOptions = StartOptions & ResultOptions;

/** The execs of one sandbox. */
export class Execs {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, sandboxPath: string) {
    this.#http = http;
    this.#path = `${sandboxPath}/execs`;
  }

  async run(command: Command, options: ExecOptions = {}): Promise<EndedExec> {
    // One encoding covers input and output, so bytes going in make the output base64 on the wire too.
    const encoding = options.stdin instanceof Uint8Array ? "base64" : options.encoding;
    const exec = await this.#create<EndedExec>(command, { ...options, encoding }, true);
    if (encoding === options.encoding) return exec;
    return { ...exec, stdout: toText(fromBase64(exec.stdout)), stderr: toText(fromBase64(exec.stderr)) };
  }

  async start(command: Command, options: StartOptions = {}): Promise<ExecHandle> {
    const stdin = options.stdin === undefined ? undefined : bytesOf(options.stdin);
    const { id } = await this.#create<{ id: string }>(command, { ...options, stdin, encoding: "base64" }, false);
    return this.handle(id, { stdinOffset: stdin?.length ?? 0 });
  }

  /** A handle on an earlier exec. Its writes are retried only if `stdinOffset` says how much input it has had. */
  handle(id: string, { stdinOffset }: { stdinOffset?: number } = {}): ExecHandle {
    return new ExecHandle(this.#http, this.#path, id, stdinOffset);
  }

  /** Newest first. */
  list(options: ListOptions = {}): Listing<ExecSummary> {
    return list(this.#http, this.#path, options);
  }

  async #create<Result>(command: Command, options: ExecOptions, wait: boolean): Promise<Result> {
    // An id runs at most once, which makes every retry a question about the same exec.
    const { id = newId("ex"), stdin, signal, ...rest } = options;
    const body = {
      ...rest,
      ...(typeof command === "string" ? { command } : "tool" in command ? command : { argv: command }),
      stdin: stdin !== undefined && rest.encoding === "base64" ? toBase64(bytesOf(stdin)) : stdin,
      id,
      wait,
    };
    try {
      return await this.#http.call({ method: "POST", path: this.#path, body, patient: wait, signal });
    } catch (error) {
      // The outcome is unknown, and the id is the caller's only way to learn it.
      if (hasCode(error, "disconnected", "runner_offline")) error.details.execId = id;
      throw error;
    }
  }
}
