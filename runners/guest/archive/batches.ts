import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";

/** File work that yields often, with bytes to send or with nothing. */
export type Steps = Generator<Uint8Array | undefined, void>;

const BATCH_MS = 4;

/** Does the work in short batches, each inside `around`, so that the guest's other calls are answered meanwhile. */
export async function inBatches(
  steps: Steps,
  call: Call,
  around: <T>(batch: () => T) => T | Promise<T>,
): Promise<void> {
  const batch = (): IteratorResult<Uint8Array | undefined> => {
    if (call.closed) throw new SandplaneError("disconnected", "the caller left");
    const deadline = performance.now() + BATCH_MS;
    for (;;) {
      const step = steps.next();
      if (step.done || step.value || performance.now() > deadline) return step;
    }
  };
  try {
    for (let done: boolean | undefined = false; !done; ) {
      const step = await around(batch);
      if (step.value) await call.send(Channel.data, step.value);
      await new Promise(setImmediate);
      done = step.done;
    }
  } finally {
    steps.return();
  }
}
