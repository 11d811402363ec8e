import { EventEmitter, once } from "node:events";
import { constants } from "node:os";
import { Readable, Writable } from "node:stream";
import type { ExecEnd } from "../../../protocol/api/execs.ts";
import { Signal } from "../../../protocol/async.ts";
import { hasCode, messageOf } from "../../../protocol/errors.ts";
import { SIGNALS, type SignalName } from "../../../protocol/signals.ts";
import type { Attachment } from "../attach.ts";
import type { ExecHandle } from "../exec-handle.ts";
import { Launch, type SpawnOptions } from "./launch.ts";

export type { Mount, SpawnOptions } from "./launch.ts";

type Status = [code: number | null, signal: NodeJS.Signals | null];

interface Running {
  exec: ExecHandle;
  attachment: Attachment;
}

function statusOf(end: ExecEnd): Status {
  if (end.reason === "exited") return [end.exitCode, null];
  if (end.reason === "signaled") return [null, end.signal as NodeJS.Signals];
  if ("message" in end) throw new Error(`the process's end is unknown: ${end.message}`);
  return [null, "SIGKILL"];
}

function signalNamed(signal: NodeJS.Signals | number): SignalName {
  const name = SIGNALS.find((each) => each === signal || constants.signals[each] === signal);
  if (!name) throw new TypeError(`${signal} cannot be sent to a sandbox: use one of ${SIGNALS.join(", ")}`);
  return name;
}

/** A process in a sandbox, with the streams, events and fields of a `ChildProcess`. */
export class SandboxProcess extends EventEmitter<{ spawn: []; error: [Error]; exit: Status; close: Status }> {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  killed = false;
  readonly #launch: Launch;
  readonly #running: Promise<Running>;
  readonly #wanted = { stdout: new Signal(), stderr: new Signal() };
  readonly #ended = Promise.withResolvers<ExecEnd>();
  #over = false;

  constructor(options: SpawnOptions) {
    super();
    const output = (wanted: Signal): Readable =>
      new Readable({ read: () => wanted.notify() }).on("close", () => wanted.notify());
    this.stdout = output(this.#wanted.stdout);
    this.stderr = output(this.#wanted.stderr);
    this.stdin = new Writable({
      write: (bytes, _, done) => this.#feed((attachment) => attachment.write(bytes), done),
      final: (done) => this.#feed((attachment) => attachment.closeStdin(), done),
    });
    this.#launch = new Launch(options);
    this.#running = this.#launch.start().then((exec) => ({ exec, attachment: exec.attach() }));
    void this.#run();
  }

  /** Signals the whole process tree, once it has started. Returns false if it has ended. */
  kill(signal: NodeJS.Signals | number = "SIGTERM"): boolean {
    if (signal === 0 || this.#over) return !this.#over;
    const name = signalNamed(signal);
    const first = !this.killed;
    this.killed = true;
    this.#whileRunning(async ({ exec, attachment }) => {
      await attachment.kill(name);
      // On the socket the end comes after the output, which nobody may be reading.
      if (first) this.#ended.resolve((await exec.wait()).end);
    }).catch((error) => this.#over || this.emit("error", error));
    return true;
  }

  /** A failure to start is reported once, by `#run`. */
  #whileRunning(work: (running: Running) => Promise<void>): Promise<void> {
    return this.#running.then(work, () => {});
  }

  #feed(work: (attachment: Attachment) => Promise<void>, done: (error?: Error) => void): void {
    const brokenPipe = (error: unknown): Error => Object.assign(new Error(messageOf(error)), { code: "EPIPE" });
    this.#whileRunning(({ attachment }) => work(attachment)).then(
      () => done(),
      // Any other failure is the process's own `error`.
      (error) => done(hasCode(error, "conflict") ? brokenPipe(error) : undefined),
    );
  }

  async #copyOutput(attachment: Attachment): Promise<void> {
    for await (const event of attachment) {
      if (event.type === "end" && event.exec.end) this.#ended.resolve(event.exec.end);
      if (!("bytes" in event)) continue;
      const stream = this[event.type];
      if (stream.destroyed) this.kill("SIGPIPE");
      else if (!stream.push(event.bytes)) await this.#wanted[event.type].wait();
    }
  }

  async #run(): Promise<void> {
    const outputs = [this.stdout, this.stderr];
    const closed = Promise.allSettled(outputs.map((stream) => once(stream, "close")));
    let copied: Promise<void> | undefined;
    let failure: Error | undefined;
    try {
      const { attachment } = await this.#running;
      this.emit("spawn");
      copied = this.#copyOutput(attachment);
      const end = await Promise.race([this.#ended.promise, copied.then(() => this.#ended.promise)]);
      [this.exitCode, this.signalCode] = statusOf(end);
    } catch (error) {
      failure = error as Error;
    }
    this.#over = true;
    this.stdin.destroy();
    // First, because a listener may end this process.
    await this.#launch.release(failure !== undefined);
    if (failure) this.emit("error", failure);
    if (copied) this.emit("exit", this.exitCode, this.signalCode);
    // As Node does, so that output which nobody reads cannot hold back `close`.
    for (const stream of outputs) if (stream.readableFlowing === null) stream.resume();
    await copied?.catch((error) => failure || this.emit("error", error));
    for (const stream of outputs) stream.push(null);
    await closed;
    this.emit("close", this.exitCode, this.signalCode);
  }
}

/** Starts a program in a sandbox, and returns at once. */
export function spawn(options: SpawnOptions): SandboxProcess {
  return new SandboxProcess(options);
}
