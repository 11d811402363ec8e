import type { CodeRun, CreateRun } from "../../protocol/api/code.ts";
import type { CreateExec, Exec } from "../../protocol/api/execs.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { RUN_CODE, type RunInput } from "../../protocol/code.ts";
import { newId } from "../../protocol/ids.ts";
import type { ExecRef } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { detailsOf, excerpt } from "../audit/details.ts";
import { killExec, startExec } from "../execs/execs.ts";
import { OutputReader } from "../execs/reader.ts";
import { refuseOversized } from "../http/parse.ts";
import { applyRules } from "../policy/policy.ts";
import { addressOf } from "../sandboxes/lookup.ts";
import { RunDecoder } from "./events.ts";

async function start(caller: Caller, sandboxId: string, run: CreateRun, wait: boolean): Promise<Exec | { id: string }> {
  const { id = newId("ex"), code, env, timeoutMs, language = "python", contextId = language } = run;
  caller.note?.({ target: excerpt(id), details: { context: contextId, ...detailsOf({ command: code }) } });
  const exec: CreateExec = { id, argv: [RUN_CODE, contextId], timeoutMs, wait };
  // The variables go as input, so that a kernel which this run starts does not keep them. The rules still see them.
  applyRules((await addressOf(caller, sandboxId)).rules, { ...exec, env });
  const input: RunInput = { env: Object.fromEntries(Object.entries(env ?? {}).sort()), code };
  refuseOversized(env ?? {}, "a run's variables");
  return startExec(caller, sandboxId, { ...exec, stdin: JSON.stringify(input) });
}

async function collect(id: string, feed: (decoder: RunDecoder) => Promise<void>): Promise<CodeRun> {
  const run = { id, stdout: "", stderr: "", results: [] as CodeRun["results"] };
  await feed(
    new RunDecoder(({ type, ...fields }) => {
      if ("text" in fields) run[type as "stdout" | "stderr"] += fields.text;
      else if ("data" in fields) run.results.push(fields);
      else Object.assign(run, fields);
    }),
  );
  return run as CodeRun;
}

/** Runs code to its end. Code that fails is a result like any other. It notes the code in the audit entry itself. */
export async function runCode(caller: Caller, sandboxId: string, request: Omit<CreateRun, "wait">): Promise<CodeRun> {
  const exec = (await start(caller, sandboxId, request, true)) as Exec;
  const output = toBytes(exec.stdout);
  if (exec.truncated || output.length !== exec.stdoutBytes) return awaitRun(caller, { sandboxId, id: exec.id });
  return collect(exec.id, (decoder) => decoder.push(output).then(() => decoder.finish(exec.end)));
}

export function startRun(caller: Caller, sandboxId: string, request: Omit<CreateRun, "wait">): Promise<{ id: string }> {
  return start(caller, sandboxId, request, false);
}

export function openRun(caller: Caller, ref: ExecRef, offset = 0): Promise<OutputReader> {
  return OutputReader.open(caller, ref, { stdout: offset }, true);
}

export async function awaitRun(caller: Caller, ref: ExecRef): Promise<CodeRun> {
  const reader = await openRun(caller, ref);
  return collect(ref.id, (decoder) => decoder.readAll(reader));
}

export function interruptRun(caller: Caller, ref: ExecRef): Promise<void> {
  return killExec(caller, ref, "SIGINT");
}
