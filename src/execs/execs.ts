import type { CreateExec, Encoding, Exec, SignalName, TerminalSize } from "../../protocol/api/execs.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import type { ExecRef, ExecReport, ExecResult, ProcessSpec, RunnerMethods } from "../../protocol/link.ts";
import type { Reply } from "../../protocol/peer.ts";
import type { ExecTarget } from "../../protocol/processes.ts";
import type { Caller } from "../access/caller.ts";
import { gate } from "../approvals/gate.ts";
import { RunnerClient } from "../hub/client.ts";
import { applyRules } from "../policy/policy.ts";
import { type Address, addressOf } from "../sandboxes/lookup.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { payerOf } from "../usage/budgets.ts";
import { recordedAfter } from "./history.ts";
import { processOf, stdinOf } from "./request.ts";
import { viewExec } from "./view.ts";

/** Silence says nothing about the exec, so the error names it for asking again. */
export function unknownOutcome(error: unknown, execId: string): unknown {
  if (!hasCode(error, "runner_offline")) return error;
  return new SandplaneError("runner_offline", `${error.message}, so the outcome of exec ${execId} is unknown`, {
    execId,
  });
}

/** The record has an exec's end, and none of its output. */
function withoutOutput(report: ExecReport): Reply<ExecResult> {
  return { result: { ...report, head: { stdout: 0, stderr: 0 } }, output: [] };
}

async function resultOf(caller: Caller, address: Address, ref: ExecRef, wait: boolean): Promise<Reply<ExecResult>> {
  const runner = new RunnerClient(caller.env, address.runnerId, caller.signal, caller.tenantId);
  try {
    for (;;) {
      const reply = await runner.request("exec.get", { ...ref, wait });
      if (reply.result.end || !wait || caller.signal.aborted) return reply;
    }
  } catch (error) {
    return withoutOutput(await recordedAfter(unknownOutcome(error, ref.id), caller, ref));
  }
}

/** The rules and the gate. The id is fixed before the first send, so that sending it again can never run it twice. */
export async function admitExec(
  caller: Caller,
  sandboxId: string,
  request: CreateExec,
): Promise<{ ref: ExecRef; process: ProcessSpec; stdin: Uint8Array | undefined }> {
  const { id = newId("ex") } = request;
  const [ref, stdin] = [{ sandboxId, id }, stdinOf(request)];
  const { rules } = await addressOf(caller, sandboxId);
  const process = processOf(applyRules(rules, request), rules);
  const shown = { ...process, tool: request.tool };
  await gate(caller, sandboxId, {
    action: "exec.start",
    request: shown,
    bytes: stdin,
    repeatKey: id,
  });
  return { ref, process, stdin };
}

export async function startExec(
  caller: Caller,
  sandboxId: string,
  request: CreateExec,
): Promise<Exec | { id: string }> {
  const { ref, process, stdin } = await admitExec(caller, sandboxId, request);
  const [{ id }, { wait = true, encoding }] = [ref, request];
  return inSandbox(caller, sandboxId, async (runner, address) => {
    const { result, output } = await runner
      .request("exec.start", { ...ref, process, wait, payer: payerOf(caller, address.runnerId) }, stdin)
      .catch(async (error) => {
        // Removing a runner ends its execs in the record, while their callers still wait.
        const report = await recordedAfter(unknownOutcome(error, id), caller, ref);
        if (!wait || report.end?.reason !== "lost") throw error;
        return withoutOutput(report);
      });
    if (!result) return { id };
    return viewExec(address, result.end ? { result, output } : await resultOf(caller, address, ref, true), encoding);
  });
}

export async function getExec(
  caller: Caller,
  ref: ExecRef,
  query: { wait?: boolean; encoding?: Encoding },
): Promise<Exec> {
  const address = await addressOf(caller, ref.sandboxId);
  return viewExec(address, await resultOf(caller, address, ref, query.wait ?? false), query.encoding);
}

async function tell<Name extends "exec.stdin" | "exec.kill" | "exec.resize">(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
  input?: Uint8Array,
): Promise<void> {
  const runner = new RunnerClient(
    caller.env,
    (await addressOf(caller, params.sandboxId)).runnerId,
    caller.signal,
    caller.tenantId,
  );
  const target: ExecTarget = params;
  await runner
    .request(method, params, input)
    .catch((error) => Promise.reject("id" in target ? unknownOutcome(error, target.id) : error));
}

export async function writeStdin(
  caller: Caller,
  ref: ExecTarget,
  bytes: Uint8Array,
  { offset, close = false }: { offset?: number; close?: boolean },
): Promise<void> {
  const request = { ...("id" in ref ? { execId: ref.id } : ref.selector), offset, close };
  await gate(caller, ref.sandboxId, { action: "exec.stdin", request, bytes, repeatKey: offset?.toString() });
  return tell(caller, "exec.stdin", { ...ref, writeId: newId("rq"), offset, close }, bytes);
}

/** A repeat of `killId` has no further effect. */
export function killExec(
  caller: Caller,
  ref: ExecTarget,
  signal: SignalName = "SIGKILL",
  killId = newId("rq"),
): Promise<void> {
  return tell(caller, "exec.kill", { ...ref, signal, killId });
}

export function resizeExec(caller: Caller, ref: ExecTarget, size: TerminalSize, orPaused = false): Promise<void> {
  return tell(caller, "exec.resize", { ...ref, size, orPaused });
}
