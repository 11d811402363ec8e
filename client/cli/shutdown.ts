/**
 * Aborts when the process is asked to end, with the name of the signal as its reason.
 * Repeats are ignored: npm and the terminal each send their own.
 */
export function shutdownSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => controller.abort(signal));
  return controller.signal;
}
