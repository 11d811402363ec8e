import { join } from "node:path";
import type { ExecEnd, StreamName } from "../../protocol/api/execs.ts";
import { Signal } from "../../protocol/async.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecReport, ExecResult, Offsets } from "../../protocol/link.ts";
import { Spool } from "./spool.ts";
import type { ExecRecord } from "./store.ts";

export const STREAMS = ["stdout", "stderr"] as const;

/** How far the writer may lead its fastest reader. The margin covers bytes that were sent but could still be lost. */
const LEAD_BYTES = LIMITS.spoolBytes - 4 * LIMITS.maxWindowBytes;

export function reportOf(record: ExecRecord): ExecReport {
  const {
    fingerprint: _fingerprint,
    spool: _spool,
    tenantId: _tenantId,
    dueAt: _dueAt,
    process: _process,
    ...report
  } = record;
  return report;
}

/** An exec's output and end, for any number of readers, while it runs and afterwards. */
export class ExecLog {
  readonly spools: Record<StreamName, Spool>;
  #record: ExecRecord;
  readonly #grew = new Signal();
  readonly #wasRead = new Signal();
  readonly #readers = new Set<Offsets>();
  readonly #waiters = new Set<() => void>();

  constructor(record: ExecRecord, folder: string) {
    this.#record = record;
    const spool = (stream: StreamName): Spool => new Spool(join(folder, `${record.spool}.${stream}`));
    this.spools = { stdout: spool("stdout"), stderr: spool("stderr") };
  }

  /** For an exec that this daemon did not start, or has let go of. */
  load(): this {
    for (const stream of STREAMS)
      this.spools[stream].load(this.#record.end ? this.#record[`${stream}Bytes`] : undefined);
    // Readers that the last daemon had are about to come back.
    if (!this.#record.end) this.expectReader(LIMITS.readerGraceMs);
    return this;
  }

  /** Keeps the output from here on for a reader that is probably on its way. */
  expectReader(ms: number): void {
    this.#releaseLater(this.#attach(this.lengths), ms);
  }

  get record(): ExecRecord {
    return { ...this.#record, stdoutBytes: this.spools.stdout.length, stderrBytes: this.spools.stderr.length };
  }

  get lengths(): Record<StreamName, number> {
    return { stdout: this.spools.stdout.length, stderr: this.spools.stderr.length };
  }

  async append(stream: StreamName, bytes: Uint8Array): Promise<void> {
    while (this.#tooFarAhead(stream)) await this.#wasRead.wait();
    this.spools[stream].append(bytes);
    this.#grew.notify();
  }

  setPid(pid: number): void {
    if (this.#record.process) this.#record.process.pid ??= pid;
    this.#grew.notify();
  }

  /** Waits until its pid is known, or never will be. */
  async spawned(): Promise<void> {
    while (!this.#record.process?.pid && !this.#record.end) await this.#grew.wait();
  }

  finish(end: ExecEnd, durationMs: number): void {
    this.#record = { ...this.#record, end, durationMs };
    for (const stream of STREAMS) this.spools[stream].close();
    this.#grew.notify();
    for (const wake of this.#waiters) wake();
  }

  /** Waits for the end, but not for ever: a hub cannot tell when the caller of a plain request has left. */
  async awaitEnd(ms: number = LIMITS.longPollMs): Promise<void> {
    if (this.#record.end) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, ms).unref();
    this.#waiters.add(resolve);
    await promise;
    this.#waiters.delete(resolve);
    clearTimeout(timer);
  }

  async sendResult(call: Call): Promise<ExecResult> {
    const report = reportOf(this.record);
    const [stdout, stderr] = [this.spools.stdout.edges(), this.spools.stderr.edges()];
    await Promise.all([
      ...[stdout.head, stdout.tail].map((bytes) => call.send(Channel.stdout, bytes)),
      ...[stderr.head, stderr.tail].map((bytes) => call.send(Channel.stderr, bytes)),
    ]);
    return { ...report, head: { stdout: stdout.head.length, stderr: stderr.head.length } };
  }

  async sendOutput(
    call: Call,
    from: Offsets,
    follow: boolean,
    first: Uint8Array = Uint8Array.of(1),
  ): Promise<ExecReport> {
    const streams = STREAMS.filter((stream) => from[stream] !== undefined);
    for (const stream of streams) this.#checkOffset(stream, from[stream] ?? 0);
    const snapshot = this.record;
    const at = this.#attach({ ...from });
    const due = (stream: StreamName): number =>
      (follow ? this.spools[stream].length : snapshot[`${stream}Bytes`]) - (at[stream] ?? 0);
    call.onClose(() => this.#grew.notify());
    try {
      await call.send(Channel.data, first);
      while (!call.closed) {
        const ready = streams.filter((stream) => due(stream) > 0);
        for (const stream of ready) await this.#sendSome(call, at, stream, due(stream));
        if (ready.length > 0) continue;
        if (!follow || this.#record.end) break;
        await this.#grew.wait();
      }
      return reportOf(follow ? this.record : snapshot);
    } finally {
      // A reader that was cut off keeps its place for a while, so it can come back without a gap.
      if (call.closed) this.#releaseLater(at, LIMITS.readerGraceMs);
      else this.#release(at);
    }
  }

  async #sendSome(call: Call, at: Offsets, stream: StreamName, due: number): Promise<void> {
    const offset = at[stream] ?? 0;
    this.#checkOffset(stream, offset);
    const bytes = this.spools[stream].read(offset, Math.min(due, LIMITS.dataFrameBytes));
    await call.send(Channel[stream], bytes);
    at[stream] = offset + bytes.length;
    this.#wasRead.notify();
  }

  #checkOffset(stream: StreamName, offset: number): void {
    const { firstOffset, length } = this.spools[stream];
    if (offset < firstOffset) {
      const message = `${stream} before offset ${firstOffset} is no longer kept`;
      throw new SandplaneError("output_dropped", message, { stream, firstOffset });
    }
    if (offset > length && this.#record.end) {
      throw new SandplaneError("invalid", `offset ${offset} is past the end of ${stream}, which has ${length} bytes`);
    }
  }

  #tooFarAhead(stream: StreamName): boolean {
    const offsets = [...this.#readers].flatMap((reader) => reader[stream] ?? []);

    return offsets.length > 0 && this.spools[stream].length - Math.max(...offsets) >= LEAD_BYTES;
  }

  #attach(reader: Offsets): Offsets {
    this.#readers.add(reader);
    return reader;
  }

  #release(reader: Offsets): void {
    this.#readers.delete(reader);
    this.#wasRead.notify();
  }

  #releaseLater(reader: Offsets, ms: number): void {
    setTimeout(() => this.#release(reader), ms).unref();
  }
}
