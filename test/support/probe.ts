/** The way to `probed-worker.ts`. */
export function probeOf(stack) {
  const ask = (name: string, value: unknown = null) => stack.admin.ok("POST", `/probe/${name}`, value);

  const during = async (fault: object, calm: object, work) => {
    await ask("set", fault);
    try {
      return await work();
    } finally {
      await ask("set", calm);
    }
  };

  return {
    seen: () => ask("seen"),
    routes: () => ask("routes"),
    /** Whether or not the API would give that token one. */
    pass: (kind: string, sandboxId: string, actor: string) => ask("pass", [kind, sandboxId, actor]),
    sql: (sql: string, ...values: unknown[]) => ask("sql", [sql, ...values]),
    resetHub: (runnerId: string) => ask("abort", runnerId),
    /** Runs a hub's alarm now, and says whether it was set again. */
    ringAlarm: (runnerId: string) => ask("ring", runnerId),
    withD1Blocked: (work) => during({ blockD1: true }, { blockD1: false }, work),
    /** Fails the queries whose text and values hold all of `parts`. */
    withD1Failing: (parts: string[], work) => during({ failD1: parts }, { failD1: null }, work),
    /** Timers of more than a minute run 200 times as fast. */
    inAHurry: (work) => during({ hurry: true }, { hurry: false }, work),
    withEnv: (env: object, work) => during({ env }, { env: {} }, work),
  };
}
