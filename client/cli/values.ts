import { text as readAll } from "node:stream/consumers";
import { InvalidArgumentError } from "commander";
import type { Network } from "../../protocol/api/network.ts";
import type { Mount } from "../../protocol/api/sandboxes.ts";

export type Pairs = Record<string, string>;

function scaled(text: string, units: Map<string, number>, expected: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  const factor = unit === undefined ? undefined : units.get(unit);
  if (factor === undefined) throw new InvalidArgumentError(`Give ${expected}.`);
  return Number(amount) * factor;
}

const MILLISECONDS = new Map(Object.entries({ ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }));
const MEGABYTES = new Map(Object.entries({ "": 1, m: 1, mb: 1, g: 1024, gb: 1024 }));
const PLAIN = new Map([["", 1]]);

export function duration(text: string): number {
  return text === "0" ? 0 : Math.round(scaled(text, MILLISECONDS, "a duration such as 500ms, 30s, 5m, 2h or 7d"));
}

export function megabytes(text: string): number {
  return Math.round(scaled(text, MEGABYTES, "a size such as 512m or 2g"));
}

export function amount(text: string): number {
  return scaled(text, PLAIN, "a number");
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function mount(text: string, earlier: Mount[] = []): Mount[] {
  const [, path, target, mode] = /^([^:]+):([^:]+)(?::(ro|rw))?$/.exec(text) ?? [];
  if (!path || !target) throw new InvalidArgumentError("Give PATH:TARGET, with :rw after it to allow writing.");
  return [...earlier, { path, target, mode: mode === "rw" ? "rw" : "ro" }];
}

export function pair(text: string, earlier: Pairs = {}): Pairs {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Give KEY=VALUE.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

/** A bare name takes its value from our environment, which keeps a secret out of the command line. */
export function variable(text: string, earlier: Pairs = {}): Pairs {
  // Commander would quote the value in its own error.
  if (text.startsWith("=")) throw new Error("--env needs a name before the =");
  if (text.includes("=")) return pair(text, earlier);
  const value = process.env[text];
  if (typeof value !== "string") throw new InvalidArgumentError("That variable is not set here.");
  return { ...earlier, [text]: value };
}

/** From stdin, so that it is in no argv and no shell history. */
export async function secretFromStdin(what: string): Promise<string> {
  const secret = process.stdin.isTTY ? "" : (await readAll(process.stdin)).replace(/(\r?\n)+$/, "");
  if (!secret) throw new Error(`pipe ${what} to stdin, as in: ... < token.txt`);
  return secret;
}

export function network(text: string): Network {
  const word = text.toLowerCase();
  return word === "off" || word === "on" ? word : { allow: text.split(",").map((host) => host.trim()) };
}
