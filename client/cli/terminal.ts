import { spawnSync } from "node:child_process";
import { writeSync } from "node:fs";
import { InvalidArgumentError } from "commander";
import type { TerminalSize } from "../sdk/attach.ts";

/** Undoes what a full-screen program leaves behind when we go before it does. */
const RESET = [
  // Entering first makes leaving harmless on the main screen, where it would move the cursor.
  "\x1b[?1049h\x1b[?1049l",
  // The scrolling region, whose reset also moves the cursor.
  "\x1b7\x1b[r\x1b8",
  // Cursor keys, the mouse, focus reports and bracketed paste.
  ...[1, 1000, 1002, 1003, 1004, 1006, 2004].map((mode) => `\x1b[?${mode}l`),
  // The keypad, colours and the cursor.
  "\x1b>\x1b[m\x1b[?25h",
].join("");

/** A terminal that was never given a size reports zero. */
export function terminalSize(): TerminalSize {
  return { cols: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** Passes every key and byte through untouched. Returns what restores the terminal, which an exit does too. */
export function enterRawMode(): () => void {
  const restore = (): void => {
    process.off("exit", restore);
    try {
      writeSync(process.stdout.fd, RESET);
      process.stdin.setRawMode(false);
    } catch {
      // The terminal has gone.
    }
  };
  process.on("exit", restore);
  process.stdin.setRawMode(true);
  // Node's raw mode still turns a line feed into CRLF, but full-screen programs use it to move straight down.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  return restore;
}

export interface Key {
  name: string;
  byte: number | undefined;
}

export function controlKey(name: string): Key {
  if (name === "none") return { name, byte: undefined };
  const letter = /^ctrl-([a-z@\\\]^_])$/i.exec(name)?.[1];
  if (!letter) throw new InvalidArgumentError("Use ctrl- and a letter or one of @ \\ ] ^ _, or none.");
  return { name, byte: letter.charCodeAt(0) & 0x1f };
}
