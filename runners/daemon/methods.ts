import { NO_BYTES } from "../../protocol/bytes.ts";
import { Channel, relay } from "../../protocol/call.ts";
import { hasCode, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Handlers } from "../../protocol/peer.ts";
import type { Execs } from "./execs.ts";
import type { Reporter } from "./reporter.ts";
import { sandboxReport } from "./sandbox.ts";
import type { Sandboxes } from "./sandboxes.ts";

/** What the control plane can ask of a runner. */
export function runnerMethods(sandboxes: Sandboxes, execs: Execs, reporter: Reporter): Handlers<RunnerMethods> {
  /** Reading output counts as use, but does not start a stopped sandbox. */
  const using = <T>(sandboxId: string, work: Promise<T>): Promise<T> =>
    sandboxes.find(sandboxId)?.run?.use(work) ?? work;
  const ended = (id: string): SandplaneError => new SandplaneError("conflict", `exec ${id} has ended`);

  return {
    "sandbox.start": (spec) => sandboxes.start(spec).then(() => null),
    "sandbox.update": ({ id, ...lifetime }) =>
      sandboxes
        .get(id)
        .update(lifetime)
        .then(() => null),
    "sandbox.stop": async ({ id }) => {
      const sandbox = sandboxes.get(id);
      await sandbox.stop("it was stopped");
      return sandboxReport(sandbox.record);
    },
    "sandbox.delete": ({ id }) => sandboxes.delete(id).then(() => null),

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
      await sandboxes.find(sandboxId)?.run?.peer.request("exec.kill", kill);
      if (kill.signal === "SIGKILL") await exec.awaitEnd(1000);
      return null;
    },

    "reports.flush": () => reporter.flush().then(() => null),
  };
}
