import { type Conformance, conformance } from "../../conformance/index.ts";
import { containersOf } from "../../support/containers.ts";
import { type EngineKind, startEngine, type TestEngine } from "../../support/engines.ts";
import { IS_ROOT } from "../../support/runner.ts";
import { inContainers } from "./containers.ts";

interface Options extends Omit<Conformance, "start"> {
  kind: EngineKind;
  runtime?: string;
  ordinary?: boolean;
}

export const NEEDS_ROOT = !IS_ROOT && "a private engine needs root";

/** The conformance suite, on a private engine. */
export function engineConformance({ kind, runtime, ordinary, more, skip, ...given }: Options) {
  const engine = {} as TestEngine;
  conformance({
    ...given,
    skip: NEEDS_ROOT || skip,
    async start({ addRunner }) {
      Object.assign(engine, await startEngine(kind, { runtime }));
      return addRunner({ ordinary, env: engine.env });
    },
    stop: () => engine.stop?.(),
    leftovers: (tag) => containersOf(engine.socket, tag),
    // gVisor hides the kernel that the tests of containers are about.
    more: runtime
      ? more
      : (it) => {
          inContainers(it, engine, given.expects);
          more?.(it);
        },
  });
}
