import { NO_BYTES } from "../../protocol/bytes.ts";
import { Channel, relay } from "../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import type { GuestMethods } from "../../protocol/guest.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecMethods, ExecRef } from "../../protocol/link.ts";
import type { Handlers, Peer } from "../../protocol/peer.ts";
import type { Execs } from "./execs.ts";
import type { Reporter } from "./reporter.ts";
import type { Sandboxes } from "./sandboxes.ts";

/** What the control plane can ask about execs. */
export function execMethods(sandboxes: Sandboxes, execs: Execs, reporter: Reporter): Handlers<ExecMethods> {
  /** Reading output counts as use, but does not start a stopped sandbox. */
  const using = <T>(sandboxId: string, work: Promise<T>): Promise<T> =>
    sandboxes.find(sandboxId)?.run?.use(work) ?? work;

  function refuseIfPaused(sandboxId: string): void {
    if (sandboxes.find(sandboxId)?.record.state === "paused") sandboxes.running(sandboxId);
  }

  async function whileRunning(
    ref: ExecRef,
    orPaused: boolean,
    ask: (guest: Peer<GuestMethods>) => Promise<null>,
  ): Promise<null> {
    const ended = (): SandplaneError => new SandplaneError("conflict", `exec ${ref.id} has ended`);
    execs.get(ref);
    if (!orPaused) refuseIfPaused(ref.sandboxId);
    const run = sandboxes.find(ref.sandboxId)?.run;
    if (!run) throw ended();
    return ask(run.peer).catch((error) => Promise.reject(hasCode(error, "not_found") ? ended() : error));
  }

  return {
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
    "exec.stdin": ({ sandboxId, ...write }, call) =>
      whileRunning({ sandboxId, id: write.id }, false, (guest) => relay(call, guest.open("exec.stdin", write))),
    "exec.feed": ({ sandboxId, ...feed }, call) =>
      whileRunning({ sandboxId, id: feed.id }, true, (guest) => relay(call, guest.open("exec.feed", feed))),
    "exec.resize": ({ size, orPaused, ...ref }) =>
      whileRunning(ref, orPaused, (guest) => guest.open("exec.resize", { id: ref.id, size }).result),
    "exec.kill": async ({ sandboxId, ...kill }) => {
      const exec = execs.get({ sandboxId, id: kill.id });
      refuseIfPaused(sandboxId);
      await sandboxes.find(sandboxId)?.run?.peer.request("exec.kill", kill);
      if (kill.signal === "SIGKILL") await exec.awaitEnd(1000);
      return null;
    },

    "reports.flush": () => reporter.flush().then(() => null),
  };
}
