import type { ExecEnd, StreamName } from "../../../protocol/api/execs.ts";
import { Channel } from "../../../protocol/call.ts";
import type { RunInput } from "../../../protocol/code.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { libc } from "../../linux/libc.ts";
import type { Execs } from "../execs.ts";
import { statOf } from "../procs.ts";
import type { Driver } from "./languages.ts";
import { OwnExec } from "./own-exec.ts";
import { type KernelRecord, RecordReader } from "./records.ts";

const SIGINT = 2;
const LAST_WORDS = 1000;

interface Turn {
  tell(record: KernelRecord): Promise<void>;
  /** The streams that are between the run's `began` and its `done`. */
  open: Set<StreamName>;
  done: Set<StreamName>;
  finish(end?: ExecEnd): void;
}

/** One interpreter's process, which runs one piece of code at a time. What it writes between runs is dropped. */
export class Kernel {
  count = 0;
  end: ExecEnd | undefined;
  /** Whether it ever got as far as running code. */
  worked = false;
  /** The end of what it wrote to stderr outside a run. */
  lastWords = "";
  readonly #driver: Driver;
  readonly #env: Record<string, string>;
  readonly #process: OwnExec;
  #turn: Turn | undefined;

  constructor(execs: Execs, driver: Driver, cwd: string, env: Record<string, string>) {
    const mark = `\x1e${crypto.randomUUID()}`;
    this.#driver = driver;
    this.#env = env;
    this.#process = new OwnExec(execs, { argv: driver.argv(mark), cwd, env, openStdin: true, timeoutMs: null });
    if (driver.setUp) this.#process.write(driver.setUp(mark));
    void this.#follow(mark)
      .catch((error): ExecEnd => ({ reason: "lost", message: messageOf(error) }))
      .then(async (end) => {
        await this.kill();
        this.end = end;
        this.#turn?.finish(end);
      });
  }

  /** Gives the kernel's end, if it died. `sandboxEnv` may have changed since the kernel started. */
  run({ code, env }: RunInput, sandboxEnv: Record<string, string>, tell: Turn["tell"]): Promise<ExecEnd | undefined> {
    const changed = Object.keys({ ...this.#env, ...sandboxEnv })
      .filter((name) => this.#env[name] !== sandboxEnv[name])
      .map((name) => [name, sandboxEnv[name] ?? ""]);
    const request = { code, env: { ...Object.fromEntries(changed), ...env }, count: ++this.count };
    this.#process.write(this.#driver.request(request));
    return new Promise<ExecEnd | undefined>((finish) => {
      this.#turn = { tell, open: new Set(), done: new Set(), finish };
    }).finally(() => {
      this.#turn = undefined;
    });
  }

  /** As a terminal would, to the group of the process that said it was running. */
  async interrupt(pid: number): Promise<void> {
    if (this.#driver.interrupt) this.#process.write(this.#driver.interrupt);
    if ((await this.#members()).includes(pid)) libc.kill(-pid, SIGINT);
  }

  async kill(): Promise<void> {
    await this.#process.exec.then((exec) => exec.end("killed")).catch(() => {});
  }

  async cpuMs(): Promise<number> {
    return (await this.#members()).reduce((sum, pid) => sum + (statOf(pid)?.cpuMs ?? 0), 0);
  }

  #members(): Promise<number[]> {
    return this.#process.exec.then(({ tree }) => tree.members()).catch(() => []);
  }

  async #follow(mark: string): Promise<ExecEnd> {
    const readers = { stdout: new RecordReader(mark), stderr: new RecordReader(mark) };
    for await (const { channel, bytes } of this.#process.call) {
      const stream = channel === Channel.stdout ? "stdout" : "stderr";
      for (const item of readers[stream].read(bytes)) await this.#take(stream, item);
    }
    return (await this.#process.call.result).end;
  }

  async #take(stream: StreamName, item: string | KernelRecord): Promise<void> {
    const turn = this.#turn;
    const record: KernelRecord = typeof item === "string" ? { type: stream, text: item } : item;
    if (record.type === "began") {
      this.worked = true;
      turn?.open.add(stream);
    } else if (!turn?.open.has(stream)) {
      if (record.type === "stderr") this.lastWords = `${this.lastWords}${record.text}`.slice(-LAST_WORDS);
    } else if (record.type !== "done") {
      await turn.tell(record);
    } else if (record.count === this.count) {
      turn.open.delete(stream);
      if (turn.done.add(stream).size === 2) turn.finish();
    }
  }
}
