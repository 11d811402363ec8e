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
