import { NO_BYTES } from "../../protocol/bytes.ts";
import { Channel, relay } from "../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import type { GuestMethods } from "../../protocol/guest.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecMethods, ExecRef } from "../../protocol/link.ts";
import type { Handlers, Peer } from "../../protocol/peer.ts";
import type { ExecTarget, RunnerProcessMethods } from "../../protocol/processes.ts";
import type { Execs } from "./execs.ts";
import { processMethods } from "./processes.ts";
import type { Reporter } from "./reporter.ts";
import type { Sandboxes } from "./sandboxes.ts";

const REMEMBERED_KILLS = 1024;

/** What the control plane can ask about execs. */
export function execMethods(
  sandboxes: Sandboxes,
  execs: Execs,
  reporter: Reporter,
): Handlers<ExecMethods & RunnerProcessMethods> {
  /** Reading output counts as use, but does not start a stopped sandbox. */
  const using = <T>(sandboxId: string, work: Promise<T>): Promise<T> =>
    sandboxes.find(sandboxId)?.run?.use(work) ?? work;

  function refuseIfPaused(sandboxId: string): void {
    if (sandboxes.find(sandboxId)?.record.state === "paused") sandboxes.running(sandboxId);
  }

  async function whileRunning(
    target: ExecTarget,
    orPaused: boolean,
    ask: (guest: Peer<GuestMethods>, id: string) => Promise<null>,
  ): Promise<null> {
    const ref = execs.resolve(target);
    const ended = (): SandplaneError => new SandplaneError("conflict", `exec ${ref.id} has ended`);
    execs.get(ref);
    if (!orPaused) refuseIfPaused(ref.sandboxId);
    const run = sandboxes.find(ref.sandboxId)?.run;
    if (!run) throw ended();
    return ask(run.peer, ref.id).catch((error) => Promise.reject(hasCode(error, "not_found") ? ended() : error));
  }

  /** A kill that is sent again after a cut link must find its exec, although the pid has gone. */
  const kills = new Map<string, ExecRef>();
  function resolveKill(target: ExecTarget, killId: string): ExecRef {
    if ("id" in target) return target;
    const ref = kills.get(killId) ?? execs.resolve(target);
    kills.set(killId, ref);
    const [oldest] = kills.keys();
    if (oldest && kills.size > REMEMBERED_KILLS) kills.delete(oldest);
    return ref;
  }

  return {
    ...processMethods(sandboxes, execs),
    "exec.start": async ({ process, wait, payer, ...ref }, call) => {
      const exec = await execs.start(ref, process, (await call.collect())[Channel.data] ?? NO_BYTES, payer);
      if (!wait) {
        exec.expectReader(LIMITS.firstReaderMs);
        return null;
      }
      await exec.awaitEnd();
      return exec.sendResult(call);
    },
    "exec.get": async ({ wait, ...ref }, call) => {
      const exec = execs.get(ref);
      if (wait) await exec.awaitEnd();
      return using(ref.sandboxId, exec.sendResult(call));
    },
    "exec.read": ({ from, follow, ...ref }, call) =>
      using(ref.sandboxId, execs.get(ref).sendOutput(call, from, follow)),
    "exec.stdin": ({ writeId, offset, close, ...target }, call) =>
      whileRunning(target, false, (guest, id) => relay(call, guest.open("exec.stdin", { id, writeId, offset, close }))),
    "exec.feed": ({ writer, offset, ...target }, call) =>
      whileRunning(target, true, (guest, id) => relay(call, guest.open("exec.feed", { id, writer, offset }))),
    "exec.resize": ({ size, orPaused, ...target }) =>
      whileRunning(target, orPaused, (guest, id) => guest.open("exec.resize", { id, size }).result),
    "exec.kill": async ({ signal, killId, ...target }) => {
      const { sandboxId, id } = resolveKill(target, killId);
      const [exec, kill] = [execs.get({ sandboxId, id }), { id, signal, killId }];
      refuseIfPaused(sandboxId);
      await sandboxes.find(sandboxId)?.run?.peer.request("exec.kill", kill);
      if (kill.signal === "SIGKILL") await exec.awaitEnd(1000);
      return null;
    },

    "reports.flush": () => reporter.flush().then(() => null),
  };
}
