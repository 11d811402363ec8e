import type { Freezer } from "../freezer.ts";
import { asUser } from "../user.ts";
import type { Actor } from "./actor.ts";

/** Synchronous file work that yields often, with nothing or with what it must wait for. */
export type Steps<Result = void> = Generator<Promise<unknown> | undefined, Result>;

const SLICE_MS = 4;

/**
 * Does the work as the user, in short slices, so that the guest's other calls are answered meanwhile.
 * Work that changes files gives the freezer, and then stands still with the workload.
 */
export async function inSlices<Result>(
  steps: Steps<Result>,
  freezer?: Freezer,
  ignoreModes = false,
  as: Actor = asUser,
): Promise<Result> {
  let failure: unknown;
  const slice = (): ReturnType<typeof steps.next> => {
    const deadline = performance.now() + SLICE_MS;
    let step = failure ? steps.throw(failure) : steps.next();
    while (!step.done && !step.value && performance.now() < deadline) step = steps.next();
    return step;
  };
  for (;;) {
    const step = freezer ? await freezer.whenThawed(() => as(slice, ignoreModes)) : as(slice, ignoreModes);
    if (step.done) return step.value;
    failure = await (step.value ?? new Promise(setImmediate)).then(
      () => undefined,
      (error: unknown) => error,
    );
  }
}
