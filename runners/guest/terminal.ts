import { constants, openSync, readSync, writeSync } from "node:fs";
import type { TerminalSize } from "../../protocol/api/execs.ts";
import { Signal, sleep } from "../../protocol/async.ts";
import { NO_BYTES } from "../../protocol/bytes.ts";
import { Channel } from "../../protocol/call.ts";
import { check, libc } from "../linux/libc.ts";
import type { Backlog } from "./backlog.ts";
import { LINGER_MS } from "./output.ts";
import type { Sink } from "./sink.ts";
import type { Stdio } from "./spawn.ts";
import { EXEC_UID } from "./user.ts";

const IOCTL = { getModes: 0x5401, setModes: 0x5402, setSize: 0x5414, number: 0x80045430, lock: 0x40045431 };
const [F_SETFL, F_SETOWN, O_ASYNC] = [4, 8, 0x2000];
const [IUTF8, ICANON] = [0x4000, 2];
/** Byte offsets in the kernel's `struct termios`. */
const TERMIOS = { inputFlags: 0, localFlags: 12, eofCharacter: 21, size: 36 };
const LINE_ENDS = [0x0a, 0x0d];
/** More than the kernel holds for a terminal. */
const READ_BYTES = 128 * 1024;
/** The kernel does not announce every way in which room appears. */
const WRITE_RETRY_MS = 100;

/** The runtime can poll neither a terminal that it did not open, nor stop reading one that it did. So SIGIO wakes all. */
const ready = new Signal();
let scratch: Buffer | undefined;

/** Undefined when the call would block, and 0 when the other side has gone. */
function attempt(io: () => number): number | undefined {
  try {
    return io();
  } catch (error) {
    return (error as { code?: string }).code === "EAGAIN" ? undefined : 0;
  }
}

/** An exec's terminal: its input, and its output, which is read only while the backlog has room. */
export class Terminal implements Sink {
  readonly stdio: Stdio;
  readonly #backlog: Backlog;
  readonly #ours: number;
  /** Held while the first process lives, which may close all its own descriptors and open `/dev/tty` later. */
  #theirs: number | undefined;
  #open = true;
  #last: number | undefined;

  constructor(size: TerminalSize, backlog: Backlog) {
    if (!scratch) process.on("SIGIO", () => ready.notify());
    scratch ??= Buffer.allocUnsafe(READ_BYTES);
    const flags = constants.O_RDWR | constants.O_NOCTTY;
    this.#backlog = backlog;
    this.#ours = openSync("/dev/ptmx", flags);
    try {
      const number = new Int32Array(1);
      check(libc.ioctl(this.#ours, IOCTL.lock, number), "unlocking a terminal");
      check(libc.ioctl(this.#ours, IOCTL.number, number), "naming a terminal");
      const path = `/dev/pts/${number[0]}`;
      const theirs = openSync(path, flags);
      this.#theirs = theirs;
      if (EXEC_UID !== undefined) check(libc.fchown(theirs, EXEC_UID, EXEC_UID), "handing over a terminal");
      // The child opens the path after its setsid, which makes it the controlling terminal. In one of the first three
      // places the runtime would open it for one direction only.
      this.stdio = [theirs, theirs, theirs, Bun.file(path)];
      check(libc.fcntl(this.#ours, F_SETOWN, process.pid), "watching a terminal");
      check(libc.fcntl(this.#ours, F_SETFL, constants.O_NONBLOCK | O_ASYNC), "watching a terminal");
    } catch (error) {
      this.close();
      throw error;
    }
    const modes = this.#modes();
    modes.writeUInt32LE(modes.readUInt32LE(TERMIOS.inputFlags) | IUTF8, TERMIOS.inputFlags);
    libc.ioctl(this.#ours, IOCTL.setModes, modes);
    this.resize(size);
    void this.#copy();
  }

  /** False once it has been closed. */
  resize({ cols, rows }: TerminalSize): boolean {
    return this.#open && libc.ioctl(this.#ours, IOCTL.setSize, new Uint16Array([rows, cols, 0, 0])) === 0;
  }

  async write(bytes: Uint8Array): Promise<boolean> {
    for (let at = 0; at < bytes.length; ) {
      const count = this.#open ? attempt(() => writeSync(this.#ours, bytes, at)) : 0;
      if (count === 0) return false;
      if (count) at += count;
      else await this.#room();
    }
    this.#last = bytes.at(-1);
    return true;
  }

  /** In the middle of a line, the first only hands over what has been typed. */
  eof(): Uint8Array {
    if (!this.#open) return NO_BYTES;
    const modes = this.#modes();
    const character = modes.readUInt8(TERMIOS.eofCharacter);
    const midLine = ![undefined, character, ...LINE_ENDS].includes(this.#last);
    const twice = midLine && (modes.readUInt32LE(TERMIOS.localFlags) & ICANON) !== 0;
    return new Uint8Array(twice ? 2 : 1).fill(character);
  }

  /** Call after the exit. Copies all that was written before it, and closes the terminal. */
  async drain(): Promise<void> {
    this.#letGo();
    if (this.#read() !== "gone") {
      await sleep(LINGER_MS);
      this.#read();
    }
    this.close();
  }

  /** A hang-up, for any process that still has the terminal open. */
  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#letGo();
    libc.close(this.#ours);
    ready.notify();
  }

  #letGo(): void {
    if (this.#theirs !== undefined) libc.close(this.#theirs);
    this.#theirs = undefined;
  }

  #modes(): Buffer {
    const modes = Buffer.alloc(TERMIOS.size);
    libc.ioctl(this.#ours, IOCTL.getModes, modes);
    return modes;
  }

  async #room(): Promise<void> {
    const timer = setTimeout(() => ready.notify(), WRITE_RETRY_MS);
    await ready.wait();
    clearTimeout(timer);
  }

  async #copy(): Promise<void> {
    while (this.#theirs !== undefined) {
      if (this.#backlog.full) await this.#backlog.room();
      else if (this.#read() !== "more") await ready.wait();
    }
  }

  #read(): "more" | "empty" | "gone" {
    const buffer = scratch as Buffer;
    let length = 0;
    let count: number | undefined;
    do {
      count = this.#open ? attempt(() => readSync(this.#ours, buffer, length, READ_BYTES - length, null)) : 0;
      length += count ?? 0;
    } while (count && length < READ_BYTES);
    if (length > 0) this.#backlog.push(Channel.stdout, new Uint8Array(buffer.subarray(0, length)));
    if (count === undefined) return "empty";
    return count === 0 ? "gone" : "more";
  }
}
