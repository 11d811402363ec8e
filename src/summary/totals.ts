import { type ExecTotals, FailureKind } from "../../protocol/api/summary.ts";

/** As the triggers of `migrations/0004_summaries.sql` write them. */
export type Counts = Record<string, number>;

const BUCKETS_PER_DOUBLING = 8;

export function merge(rows: Array<{ counts: string }>): Counts {
  const sums: Counts = {};
  for (const { counts } of rows) {
    for (const [key, count] of Object.entries<number>(JSON.parse(counts))) sums[key] = (sums[key] ?? 0) + count;
  }
  return sums;
}

/** The counts of `keys`, with a zero for each that is missing. */
export function pick<Key extends string>(counts: Counts, keys: readonly Key[]): Record<Key, number> {
  return Object.fromEntries(keys.map((key) => [key, counts[key] ?? 0])) as Record<Key, number>;
}

const sum = (values: number[]): number => values.reduce((total, each) => total + each, 0);

/** The middle of the bucket that holds the duration of that rank. */
function percentile(counts: Counts, share: number): number | null {
  const buckets = Object.entries(counts)
    .filter(([key]) => /^d\d+$/.test(key))
    .map(([key, count]) => ({ index: Number(key.slice(1)), count }))
    .sort((one, other) => one.index - other.index);
  let rank = Math.ceil(share * sum(buckets.map(({ count }) => count)));
  for (const { index, count } of buckets) {
    rank -= count;
    if (rank <= 0) return Number((2 ** ((index + 0.5) / BUCKETS_PER_DOUBLING)).toPrecision(3));
  }
  return null;
}

export function totalsOf(counts: Counts): ExecTotals {
  const failures = pick(counts, FailureKind.options);
  const failed = sum(Object.values(failures));
  const [p50Ms, p95Ms] = [percentile(counts, 0.5), percentile(counts, 0.95)];
  return { execs: failed + (counts.ok ?? 0), failed, failures, p50Ms, p95Ms };
}
