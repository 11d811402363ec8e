import type { Contender, ExecResult } from "../contender.ts";
import { interruption } from "../harness/cleanup.ts";
import { timed } from "../harness/timing.ts";
import { allDone } from "../harness/waiting.ts";

export const MIB = 2 ** 20;

export async function mibASecond(mib: number, transfer: (bytes: number) => Promise<void>): Promise<number[]> {
  return [(mib * 1000) / (await timed(() => transfer(mib * MIB)))];
}

export function expectBytes(actual: number, expected: number): void {
  if (actual !== expected) throw new Error(`Expected ${expected} bytes of output, and got ${actual}`);
}

export function expectSuccess({ exitCode, stdoutBytes }: ExecResult, expectedBytes: number): void {
  if (exitCode !== 0) throw new Error(`Expected exit code 0, and got ${exitCode ?? "none"}`);
  if (stdoutBytes !== null) expectBytes(stdoutBytes, expectedBytes);
}

export async function runTrue(contender: Contender, sandbox: string): Promise<void> {
  interruption.throwIfAborted();
  expectSuccess(await contender.exec(sandbox, ["true"]), 0);
}

/** Creates `count` sandboxes at once, and gets a first result from each. */
export function openSandboxes(contender: Contender, count: number): Promise<string[]> {
  return allDone(Array.from({ length: count }, () => openSandbox(contender)));
}

export async function openSandbox(contender: Contender): Promise<string> {
  const sandbox = await contender.create();
  await runTrue(contender, sandbox);
  return sandbox;
}

export async function removeSandboxes(contender: Contender, sandboxes: string[]): Promise<void> {
  await allDone(sandboxes.map((sandbox) => contender.remove(sandbox)));
}

/** Calls `work` again and again, one call at a time, and returns the results. */
export async function repeat<Value>(count: number, work: () => Promise<Value>): Promise<Value[]> {
  const values: Value[] = [];
  while (values.length < count) values.push(await work());
  return values;
}

/** A warm-up of fixed length gives a JIT many calls, and does not hold the run up for a slow engine. */
export async function repeatFor(ms: number, work: () => Promise<unknown>): Promise<void> {
  const end = performance.now() + ms;
  while (performance.now() < end) await work();
}
