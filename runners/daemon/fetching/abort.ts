import { addAbortListener } from "node:events";

/** Stops waiting for `work` when the signal aborts. The work itself goes on. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const aborted = Promise.withResolvers<never>();
  const listener = addAbortListener(signal, () => aborted.reject(signal.reason));
  try {
    return await Promise.race([work, aborted.promise]);
  } finally {
    listener[Symbol.dispose]();
  }
}

/** Gives `work` a signal that also aborts when the time is up. It then fails with that cause, whatever it saw. */
export async function withinTime<T>(
  ms: number,
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`it took longer than ${ms} ms`)), ms);
  try {
    return await work(AbortSignal.any([stop, late.signal]));
  } catch (error) {
    throw late.signal.reason ?? error;
  } finally {
    clearTimeout(timer);
  }
}

/** Works on a few items at a time. The first failure stops the rest, and is thrown once they have ended. */
export async function eachAtOnce<Item>(
  items: Item[],
  most: number,
  stop: AbortSignal,
  work: (item: Item, signal: AbortSignal, index: number) => Promise<void>,
): Promise<void> {
  const failed = new AbortController();
  const either = AbortSignal.any([stop, failed.signal]);
  const queue = items.entries();
  const drain = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (failed.signal.aborted) return;
      await work(item, either, index).catch((error) => failed.abort(error));
    }
  };
  await Promise.all(Array.from({ length: most }, drain));
  failed.signal.throwIfAborted();
}
