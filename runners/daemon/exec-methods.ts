import { NO_BYTES } from "../../protocol/bytes.ts";
import { Channel, relay } from "../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ExecMethods } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Execs } from "./execs.ts";
import type { Reporter } from "./reporter.ts";
import type { Sandboxes } from "./sandboxes.ts";

/** What the control plane can ask about execs. */
export function execMethods(sandboxes: Sandboxes, execs: Execs, reporter: Reporter): Handlers<ExecMethods> {
  /** Reading output counts as use, but does not start a stopped sandbox. */
  const using = <T>(sandboxId: string, work: Promise<T>): Promise<T> =>
    sandboxes.find(sandboxId)?.run?.use(work) ?? work;
  const ended = (id: string): SandplaneError => new SandplaneError("conflict", `exec ${id} has ended`);

  return {
    "exec.start": async ({ process, wait, ...ref }, call) => {
      const exec = await execs.start(ref, process, (await call.collect())[Channel.data] ?? NO_BYTES);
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
    "exec.stdin": async ({ sandboxId, ...write }, call) => {
      execs.get({ sandboxId, id: write.id });
      const run = sandboxes.find(sandboxId)?.run;
      if (!run) throw ended(write.id);
      try {
        return await relay(call, run.peer.open("exec.stdin", write));
      } catch (error) {
        throw hasCode(error, "not_found") ? ended(write.id) : error;
      }
    },
    "exec.kill": async ({ sandboxId, ...kill }) => {
      const exec = execs.get({ sandboxId, id: kill.id });
      if (sandboxes.find(sandboxId)?.record.state === "paused") sandboxes.running(sandboxId);
      await sandboxes.find(sandboxId)?.run?.peer.request("exec.kill", kill);
      if (kill.signal === "SIGKILL") await exec.awaitEnd(1000);
      return null;
    },

    "reports.flush": () => reporter.flush().then(() => null),
  };
}
