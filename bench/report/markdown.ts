import type { Environment } from "./environment.ts";
import type { ProductSummary, RowResult, Summary } from "./results.ts";

export interface Report extends Environment {
  quick: boolean;
  rows: RowResult[];
}

const FIGURE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
/** Rounded down, so that a near miss never prints as the target itself. */
const RATIO = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, roundingMode: "floor" });

function figures(summary: Summary | undefined, { unit }: RowResult): string {
  if (!summary) return "";
  const median = `${FIGURE.format(summary.median)} ${unit}`;
  return summary.samples.length > 1 ? `${median} (${FIGURE.format(summary.p95)})` : median;
}

function ratioCell({ ratio }: ProductSummary, row: RowResult): string {
  const reference = row.others.find(({ name }) => name === row.reference);
  if (!reference || ratio === null) return "";
  const text = `${RATIO.format(ratio)}x ${reference.name}`;
  // A baseline has no column of its own.
  return reference.kind === "baseline" ? `${text} at ${figures(reference, row)}` : text;
}

function targetCell({ target, unit }: RowResult): string {
  if (!target) return "";
  return "atMost" in target ? `${target.atMost} ${unit} or less` : `${FIGURE.format(target.ratio)}x`;
}

function table(product: string, rows: RowResult[]): string {
  const peers = [...new Set(rows.flatMap(({ others }) => others.flatMap((s) => (s.kind === "peer" ? s.name : []))))];
  const header = ["work", "samples", product, ...peers, "ratio", "target", "met"];
  const body = rows.flatMap((row) =>
    row.products
      .filter(({ name }) => name === product)
      .map((own) => [
        row.title,
        String(own.samples.length),
        ...[own, ...peers.map((peer) => row.others.find(({ name }) => name === peer))].map((s) => figures(s, row)),
        ratioCell(own, row),
        targetCell(row),
        own.met === null ? "" : own.met ? "yes" : "**no**",
      ]),
  );
  return [header, header.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function growthLines({ title, products }: RowResult): string[] {
  return products.flatMap(({ rssGrowthMb = {} }) => {
    const parts = Object.entries(rssGrowthMb).map(([name, mb]) => `${name} by ${FIGURE.format(mb)} MB`);
    return parts.length > 0 ? `Peak RSS in the ${title} grew: ${parts.join(", ")}.` : [];
  });
}

/** One table for each way of running the product, then the machine and versions. */
export function toMarkdown({ date, machine, versions, quick, rows }: Report): string {
  const products = new Set(rows.flatMap((row) => row.products.map(({ name }) => name)));
  const { cpu, cores, memoryGib, kernel, cgroups, user } = machine;
  const programs = Object.entries(versions).map((entry) => entry.join(" "));
  return [
    ...[...products].map((product) => table(product, rows)),
    "Medians, with p95 in brackets: the value that 95% of the samples match or beat. Ratios compare medians.",
    ...rows.flatMap(growthLines),
    `${quick ? "A quick run" : "Run"} on ${date.slice(0, 10)} as ${user}: ${cpu}, ${cores} cores, ${memoryGib} GiB, ` +
      `${kernel}, cgroup ${cgroups}.\n${programs.join(", ")}.`,
  ].join("\n\n");
}
