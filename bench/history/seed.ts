import type { Miniflare } from "miniflare";
import { DAY_MS } from "../../protocol/usage.ts";

export type D1 = Awaited<ReturnType<Miniflare["getD1Database"]>>;

export interface Size {
  sandboxes: number;
  execs: number;
}

const SPAN_MS = 29 * DAY_MS;
const ROWS_AT_ONCE = 20_000;

/** The id of the oldest sandbox, which also has a tenth of all execs. */
export const BUSY = `sb${"0".repeat(23)}`;

const sandboxId = (number: string): string => `printf('sb%023d', ${number})`;

/**
 * Fills the tenant `default` with 29 days of history, as rows, so the product's own triggers keep its rollups.
 * There are as many approvals and audit entries as sandboxes, and what is rare is old, which is the worst for a list.
 */
export async function seedHistory(db: D1, { sandboxes, execs }: Size): Promise<void> {
  const start = Date.now() - SPAN_MS;
  const fill = async (count: number, table: string, columns: Record<string, string | number>): Promise<void> => {
    const names = Object.keys(columns).map((name) => `"${name}"`);
    for (let from = 0; from < count; from += ROWS_AT_ONCE) {
      const last = Math.min(count, from + ROWS_AT_ONCE) - 1;
      const query = `WITH RECURSIVE numbers(n) AS (SELECT ${from} UNION ALL SELECT n + 1 FROM numbers WHERE n < ${last})
        INSERT INTO ${table} (${names}) SELECT ${Object.values(columns)}
        FROM (SELECT n, ${start} + (n + 1) * ${SPAN_MS} / ${count} AS time FROM numbers)`;
      await db.prepare(query).run();
    }
  };
  const ours = { tenant_id: "'default'" };
  await fill(sandboxes, "sandboxes", {
    ...{ ...ours, id: sandboxId("n"), name: "'job-' || n", runner_id: "'rnhistory'", passed_over: "'[]'" },
    state: "iif(n < 3, 'paused', iif(n % 10 = 0, 'deleted', iif(n % 50 = 1, 'failed', 'stopped')))",
    ...{ generation: 1, profile: "'default'", image: "'system'", isolation: "'bubblewrap'", origin: "'{}'" },
    enforcement: `'{"cpus":"kernel","memoryMb":"kernel","pids":"kernel","diskMb":"kernel"}'`,
    ...{ millicpus: 1000, memory_mb: 512, pids: 128, disk_mb: 2048, env: "'{}'", runner_labels: "'{}'" },
    labels: "json_object('team', 'team-' || (n % 5), 'job', '' || n)",
    ...{ idle_ms: 300_000, on_ttl: "'delete'", fallback: "'stopped'" },
    ...{ created_at: "time", start_by: "time", started_at: "time" },
  });
  await fill(execs, "execs", {
    ...{ sandbox_id: sandboxId(`iif(n % 10 = 0, 0, n * ${sandboxes} / ${execs})`), id: "printf('ex%023d', n)" },
    ...{ command: "'make test'", started_at: "time", duration_ms: "3 + pow(1.01, n * 7919 % 800)" },
    end: `iif(n % 97 = 0, '{"reason":"timed_out"}', json_object('reason', 'exited', 'exitCode', n % 13 = 0))`,
    ...{ stdout_bytes: 100, stderr_bytes: 0 },
  });
  await fill(sandboxes, "approvals", {
    ...{ ...ours, id: "printf('ap%023d', n)", asked_by: "'admin'", sandbox_id: sandboxId("n"), hash: "n" },
    ...{ action: "'exec.start'", request: `'{"command":"make deploy"}'`, created_at: "time" },
    state: `iif(n < 3, 'pending', iif(n < 6, 'denied', iif(n * 4 < ${sandboxes}, 'pending', 'used')))`,
    expires_at: `iif(n < 3, ${Date.now() + DAY_MS}, time)`,
  });
  const base36 = Array.from({ length: 9 }, (_, place) => {
    return `substr('0123456789abcdefghijklmnopqrstuvwxyz', time / ${36 ** (8 - place)} % 36 + 1, 1)`;
  });
  await fill(sandboxes, "audit", {
    ...{ ...ours, id: `'au' || ${base36.join(" || ")} || printf('%014d', n)`, at: "time", sandbox_id: sandboxId("n") },
    ...{ actor: "iif(n < 3, 'system', 'admin')", action: "iif(n < 3, 'sandbox.pause', 'exec.start')" },
    ...{ outcome: "iif(n < 3, 'refused', 'ok')", count: 1, details: "'{}'", revision: 1 },
  });
}
