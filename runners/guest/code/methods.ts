import { NO_BYTES, toText } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { type GuestCodeMethods, RUN_CODE } from "../../../protocol/code.ts";
import type { GuestExecMethods, Outcome } from "../../../protocol/guest.ts";
import type { Offsets, ProcessSpec } from "../../../protocol/link.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import { execMethods } from "../exec-methods.ts";
import type { Execs } from "../execs.ts";
import type { Freezer } from "../freezer.ts";
import type { Contexts } from "./contexts.ts";
import type { Run } from "./run.ts";

type Methods = GuestCodeMethods & Pick<GuestExecMethods, `exec.${"start" | "attach" | "kill" | "forget"}`>;

async function follow(starting: Promise<Run>, call: Call, from: Offsets): Promise<Outcome> {
  const { transcript, outcome } = await starting;
  await transcript.backlog.sendTo(call, from);
  return outcome;
}

/** Serves the execs that are runs of code, and passes on all others. Its code loads on first use. */
export function codeMethods(execs: Execs, freezer: Freezer): Handlers<Methods> {
  const plain = execMethods(execs);
  const runs = new Map<string, Promise<Run>>();
  let loaded: Promise<Contexts> | undefined;
  const contexts = (): Promise<Contexts> => {
    loaded ??= import("./contexts.ts").then(({ Contexts }) => new Contexts(execs));
    return loaded;
  };

  async function start(spec: ProcessSpec, call: Call): Promise<Run> {
    const [input, { Run }, all] = await Promise.all([call.collect(), import("./run.ts"), contexts()]);
    return new Run(spec, toText(input[Channel.data] ?? NO_BYTES), all, freezer);
  }

  return {
    "code.contexts": async (request) => (await contexts()).serve(request),
    "exec.start": (params, call) => {
      if (params.process.argv?.[0] !== RUN_CODE) return plain["exec.start"](params, call);
      const run = runs.get(params.id) ?? start(params.process, call);
      runs.set(params.id, run);
      return follow(run, call, {});
    },
    "exec.attach": (params, call) => {
      const run = runs.get(params.id);
      return run ? follow(run, call, params.from) : plain["exec.attach"](params, call);
    },
    "exec.kill": async (params, call) => {
      const run = runs.get(params.id);
      if (!run) return plain["exec.kill"](params, call);
      (await freezer.whenThawed(() => run)).stop("interrupted", params.signal === "SIGKILL");
      return null;
    },
    "exec.forget": (params, call) => {
      for (const id of params.ids) runs.delete(id);
      return plain["exec.forget"](params, call);
    },
  };
}
