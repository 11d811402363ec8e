import type { ReactNode } from "react";
import type { ExecTotals, Summary } from "../../../client/sdk/index.ts";
import { showDuration } from "../../ui/format.tsx";
import { showCount } from "../../ui/meter.tsx";
import { Card } from "../../ui/page.tsx";
import { Chart, type Line } from "./chart.tsx";

const showCompact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function Figure({ value, children }: { value: string; children: string }): ReactNode {
  return (
    <p className="muted headline">
      <strong className="figure">{value}</strong> {children}
    </p>
  );
}

function causesOf({ failures }: ExecTotals): string {
  return Object.entries(failures)
    .filter(([, count]) => count > 0)
    .map(([cause, count]) => `${showCount(count)} ${cause.replaceAll("_", " ")}`)
    .join(", ");
}

export function Charts({ summary: { series, total, range } }: { summary: Summary }): ReactNode {
  const times = series.map(({ time }) => Date.parse(time) / 1000);
  const line = (label: string, colour: string, key: Exclude<keyof ExecTotals, "failures">): Line => ({
    ...{ label, colour },
    values: series.map((step) => step[key]),
  });
  const { execs, failed, p50Ms, p95Ms } = total;
  return (
    <div className="grid">
      <Card title="Execs">
        <Figure value={showCount(execs)}>{`ended in the last ${range}`}</Figure>
        <Chart
          label="Execs over time"
          times={times}
          lines={[line("Execs", "chart", "execs")]}
          show={showCompact}
          bars
        />
      </Card>
      <Card title="Latency">
        <Figure value={p50Ms === null ? "–" : showDuration(p50Ms)}>
          {p95Ms === null ? "" : `median, ${showDuration(p95Ms)} at p95`}
        </Figure>
        <Chart
          label="Durations over time"
          times={times}
          lines={[line("p50", "chart", "p50Ms"), line("p95", "cool", "p95Ms")]}
          show={showDuration}
        />
      </Card>
      <Card title="Failures">
        <Figure value={`${showCount((100 * failed) / Math.max(1, execs))}%`}>{causesOf(total)}</Figure>
        <Chart
          label="Failures over time"
          times={times}
          lines={[line("Failed", "bad", "failed")]}
          show={showCompact}
          bars
        />
      </Card>
    </div>
  );
}
