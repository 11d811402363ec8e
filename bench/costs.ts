// Counts what Cloudflare would bill, on local workerd, and prints the table of docs/costs.md. It takes four minutes.
import { join } from "node:path";
import { sleep } from "../protocol/async.ts";
import { LIMITS } from "../protocol/limits.ts";
import { startStack } from "../test/support/stack.ts";

/** Dollars a million, on Workers Paid, past what the plan includes. */
const PRICES = {
  requests: ["Worker requests", 0.3],
  objectCalls: ["object requests", 0.15],
  messages: ["WebSocket messages in", 0.15 / 20],
  // Each is a request, and a row written to set the next.
  alarms: ["alarms", 0.15 + 1],
  objectMs: ["object duration, ms", (12.5 * 0.128) / 1000],
  rowsRead: ["D1 rows read", 0.001],
  rowsWritten: ["D1 rows written", 1],
} as const;
type Counts = Record<keyof typeof PRICES | "storedBytes", number>;

const MONTH_MINUTES = 30 * 24 * 60;
/** What retention does after 30 days. */
const PRUNE = ["DELETE FROM execs WHERE true", "DELETE FROM audit WHERE true"];

const stack = await startStack({ main: join(import.meta.dirname, "../test/support/counted-worker.ts") });
const read = (sql: string[] = []): Promise<Counts> => stack.admin.ok("POST", "/counts", sql);
const column = (before: Counts, after: Counts, units: number): Counts =>
  Object.fromEntries(
    Object.entries(after).map(([key, value]) => [key, (value - before[key as keyof Counts]) / units]),
  ) as Counts;

async function perIdleMinute(): Promise<Counts> {
  await sleep(5000);
  const before = await read();
  await sleep(2 * LIMITS.hubAlarmMs);
  return column(before, await read(), 2);
}

async function perExec(count: number, gapMs: number): Promise<Counts> {
  const sandbox = await stack.api.create();
  await sleep(3000);
  const before = await read(PRUNE);
  for (let done = 0; done < count; done++) await sandbox.exec("true").then(() => sleep(gapMs));
  // Reports and audit entries are written after the answer.
  await sleep(8000);
  const { storedBytes } = await read(["SELECT 1"]);
  const after = { ...(await read(PRUNE)), storedBytes };
  await sandbox.delete();
  return column(before, after, count);
}

try {
  const idle = await perIdleMinute();
  const [busy, sparse] = [await perExec(500, 0), await perExec(8, LIMITS.leaseMs + 500)];
  const columns: Array<[Counts, number]> = [
    [busy, 1],
    [sparse, 1],
    [idle, (100 * MONTH_MINUTES) / 1e6],
  ];
  const prices = Object.entries(PRICES) as Array<[keyof typeof PRICES, readonly [string, number]]>;
  const row = (...cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);
  row("counted", "$ a million", "an exec, back to back", "an exec, alone", "an idle runner's minute");
  row(...Array(5).fill("---"));
  for (const [key, [label, price]] of prices)
    row(label, Number(price.toPrecision(3)), ...columns.map(([counts]) => Number(counts[key].toFixed(2))));
  const dollars = ([counts, millions]: [Counts, number]): string =>
    `$${prices.reduce((sum, [key, [, price]]) => sum + counts[key] * price * millions, 0).toFixed(2)}`;
  row("a million execs, or 100 runners for 30 days", "", ...columns.map(dollars));
  console.log(`\nAn exec's history and audit entry take ${Math.round(busy.storedBytes)} bytes of D1.`);
} finally {
  await stack.stop();
}
