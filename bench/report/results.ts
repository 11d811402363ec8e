import type { Series } from "../measure.ts";
import { isRate, type Row, type Unit } from "../rows/row.ts";

export interface Summary extends Series {
  median: number;
  /** The value that 95% of the samples match or beat: for a rate, that is a low one. */
  p95: number;
}

export interface ProductSummary extends Summary {
  /** How many times as good as the row's reference. Null without one. */
  ratio: number | null;
  /** Null if the row has no target, or its reference did not run. */
  met: boolean | null;
}

export interface RowResult extends Pick<Row, "name" | "title" | "unit" | "target"> {
  products: ProductSummary[];
  /** The peers, and the row's baseline. */
  others: Summary[];
  /** The name of the one among them that ratios are taken against. */
  reference: string | null;
}

function bestFirst(unit: Unit): (a: number, b: number) => number {
  return isRate(unit) ? (a, b) => b - a : (a, b) => a - b;
}

function summarise(series: Series, unit: Unit): Summary {
  const sorted = series.samples.toSorted(bestFirst(unit));
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  const middle = (sorted.length - 1) / 2;
  return {
    ...series,
    median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2,
    p95: at(Math.ceil(sorted.length * 0.95) - 1),
  };
}

export function resultOf({ name, title, unit, target }: Row, series: Series[]): RowResult {
  const summaries = series.map((each) => summarise(each, unit));
  const untargeted = series.some(({ kind }) => kind === "baseline") ? "baseline" : "peer";
  const against = target && "against" in target ? target.against : untargeted;
  const [reference] = summaries
    .filter(({ kind }) => kind === against)
    .sort((a, b) => bestFirst(unit)(a.median, b.median));

  function judge(summary: Summary): ProductSummary {
    const { median } = summary;
    const ratio = reference ? (isRate(unit) ? median / reference.median : reference.median / median) : null;
    if (target && "atMost" in target) return { ...summary, ratio, met: median <= target.atMost };
    return { ...summary, ratio, met: target && ratio !== null ? ratio >= target.ratio : null };
  }

  return {
    name,
    title,
    unit,
    target,
    products: summaries.filter(({ kind }) => kind === "product").map(judge),
    others: summaries.filter(({ kind }) => kind !== "product"),
    reference: reference?.name ?? null,
  };
}
