import type { SignalName } from "../sdk/index.ts";

/** npm and our own launcher pass on a Ctrl-C that the terminal has already sent to us. */
const ECHO_MS = 300;

/** Takes over the signals that would end the CLI, so that the command and its sandbox are not left behind. */
export class Interrupts {
  /** The first signal, which is for the command to handle. */
  readonly first: Promise<SignalName>;
  /** Any later one, which means that the user has stopped waiting for it. */
  readonly second: Promise<SignalName>;
  received: SignalName | undefined;

  constructor() {
    const first = Promise.withResolvers<SignalName>();
    const second = Promise.withResolvers<SignalName>();
    this.first = first.promise;
    this.second = second.promise;
    let firstAt: number | undefined;
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(signal, () => {
        this.received ??= signal;
        firstAt ??= performance.now();
        (performance.now() - firstAt < ECHO_MS ? first : second).resolve(signal);
      });
    }
  }
}
