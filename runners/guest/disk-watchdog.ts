import { statfsSync } from "node:fs";
import { sleep, Turns } from "../../protocol/async.ts";
import { USER } from "../../protocol/guest.ts";
import { placed } from "./boot.ts";
import { brief } from "./container.ts";
import { measureUsage } from "./disk-usage.ts";
import { busyBetween, bytesWritten, endWriter, heavyWriters, type Sample, sample } from "./disk-writers.ts";
import { workloadPids } from "./procs.ts";

const TICK_MS = 100;
/** A full sandbox may grow by this much unpunished, which lets a shell keep its history and temporary files. */
const SLACK_BYTES = 256 * 1024;
/**
 * The rest after a walk, as a multiple of its length, by what suggests the next: the workload's own writes could have
 * filled the disk, the host lost that much space to somebody, or something changed at all.
 */
const REST = { written: 1, lost: 20, changed: 200 };
const LEAST_ROUTINE_REST_MS = 2000;
/** From this many offences on, whoever keeps starting the writers is ended too. */
const PATIENCE = 4;

/** Keeps the disk limit by measuring. It runs only while the sandbox has processes, and walks only when it must. */
export class DiskWatchdog {
  readonly #limitBytes: () => number;
  readonly #untilThawed: () => Promise<unknown>;
  readonly #walks = new Turns();
  #awake = false;
  #woken = false;
  #host = { bytes: 0, inodes: 0 };
  #latest: Sample = new Map();
  #walk = { used: 0, endedAt: 0, tookMs: 0, sample: this.#latest, guestWrote: 0 };
  /** Since the last walk. Before the first, the disk may hold anything. */
  #since = { written: Infinity, lost: 0, changed: true };
  /** Set while the sandbox is over its limit. */
  #over: { mark: number; offences: number; risingWalks: number; ended: number[] } | undefined;

  constructor(limitBytes: () => number, untilThawed: () => Promise<unknown>) {
    this.#limitBytes = limitBytes;
    this.#untilThawed = untilThawed;
  }

  wake(): void {
    this.#woken = true;
    // A failure here ends the guest, and with it the sandbox, rather than leave it without a limit.
    if (!this.#awake) void this.#run();
  }

  /** Whether the guest itself may write this much. If so, it counts as written. */
  async admit(bytes: number): Promise<boolean> {
    const fits = (more: number): boolean => this.#walk.used + more <= this.#limitBytes();
    if (!fits(this.#since.written + bytes)) {
      await this.#measure(this.#latest);
      if (!fits(bytes)) return false;
    }
    this.#since.written += bytes;
    return true;
  }

  async #run(): Promise<void> {
    this.#awake = true;
    while (this.#woken || workloadPids().length > 0) {
      this.#woken = false;
      await sleep(TICK_MS);
      await this.#untilThawed();
      const before = this.#latest;
      this.#observe();
      if (performance.now() - this.#walk.endedAt >= this.#restMs()) await this.#measure(before);
    }
    this.#awake = false;
  }

  #observe(): void {
    const { bfree, bsize, ffree } = statfsSync(placed(USER.home));
    // An engine may keep a writable root on another filesystem.
    const root = brief?.rootSinceMs ? statfsSync("/") : { bfree: 0, bsize: 0, ffree: 0 };
    const [was, now] = [this.#host, { bytes: bfree * bsize + root.bfree * root.bsize, inodes: ffree + root.ffree }];
    if (now.bytes === was.bytes && now.inodes === was.inodes) return;
    const latest = sample();
    for (const [, bytes] of bytesWritten(this.#latest, latest, "family")) this.#since.written += bytes;
    this.#since.lost += Math.max(0, was.bytes - now.bytes, (was.inodes - now.inodes) * bsize);
    this.#since.changed = true;
    this.#host = now;
    this.#latest = latest;
  }

  #restMs(): number {
    const { used, tookMs } = this.#walk;
    const room = (this.#over?.mark ?? this.#limitBytes()) + SLACK_BYTES - used;
    if (this.#since.written > room) return tookMs * REST.written;
    if (this.#since.lost > room || (this.#over?.risingWalks && this.#since.changed)) return tookMs * REST.lost;
    // Space that others freed on the host can hide what this sandbox took.
    return this.#since.changed ? Math.max(LEAST_ROUTINE_REST_MS, tookMs * REST.changed) : Infinity;
  }

  #measure(before: Sample): Promise<void> {
    return this.#walks.take(async () => {
      const [last, startedAt] = [this.#walk, performance.now()];
      this.#since = { written: 0, lost: 0, changed: false };
      // What cannot be measured counts as too much, and as growing.
      const used = await measureUsage().catch(() => Math.max(last.used, this.#limitBytes()) + 2 * SLACK_BYTES);
      const endedAt = performance.now();
      const guestWrote = process.resourceUsage().fsWrite * 512;
      this.#walk = { used, endedAt, tookMs: endedAt - startedAt, sample: sample(), guestWrote };
      // What an upload added is no reason to suspect a process.
      this.#judge(used - last.used > guestWrote - last.guestWrote, this.#over ? last.sample : before);
    });
  }

  /** Only growth is punished, so a full sandbox can still look round and delete. */
  #judge(rose: boolean, from: Sample): void {
    const { used, sample: to } = this.#walk;
    if (used <= this.#limitBytes()) {
      this.#over = undefined;
      return;
    }
    this.#over ??= { mark: this.#limitBytes(), offences: 0, risingWalks: 0, ended: [] };
    const over = this.#over;
    over.risingWalks = rose ? over.risingWalks + 1 : 0;
    const grew = used > over.mark + SLACK_BYTES;
    over.mark = grew ? used : Math.min(over.mark, used);
    if (!grew) return;
    const warned = over.ended;
    over.ended = heavyWriters(from, to, "own");
    // What the last ones wrote before they died is no new offence.
    if (over.ended.length === 0 && warned.length > 0) return;
    if (++over.offences >= PATIENCE) over.ended = [...new Set([...over.ended, ...heavyWriters(from, to, "family")])];
    // Empty files, `fallocate` and mapped files take space with no write to show for it.
    if (over.ended.length === 0 && over.risingWalks >= PATIENCE) over.ended = busyBetween(from, to);
    for (const pid of over.ended) endWriter(pid, warned.includes(pid));
  }
}
