import type { Command } from "commander";
import type { Metrics, UsageOptions, UsageReport } from "../sdk/usage.ts";
import { admin, type ClientFlags, connect, findSandbox, showing } from "./connect.ts";
import { type Columns, printJson, printList, warn } from "./print.ts";

const USAGE_COLUMNS: Columns<UsageReport["items"][number]> = {
  KEY: (item) => item.key,
  "CPU-SECONDS": (item) => item.cpuSeconds,
  "MB-SECONDS": (item) => Math.round(item.memoryMbSeconds),
  EXECS: (item) => item.execs,
};

const METRICS_COLUMNS: Columns<Metrics> = {
  STATE: (metrics) => metrics.state,
  CPUS: ({ cpus, limits }) => `${cpus}/${limits.cpus}`,
  "CPU-SECONDS": (metrics) => metrics.cpuSeconds,
  "MEMORY-MB": ({ memoryMb, limits }) => `${memoryMb.toFixed(1)}/${limits.memoryMb}`,
  PIDS: ({ pids, limits }) => `${pids}/${limits.pids}`,
  "DISK-MB": ({ diskMb, limits }) => `${diskMb?.toFixed(1) ?? "?"}/${limits.diskMb}`,
};

async function showUsage(flags: ClientFlags & UsageOptions & { tenant?: string }): Promise<void> {
  const { from, to, by, tenant: tenantId } = flags;
  const report = await (tenantId ? admin(flags) : connect(flags)).usage.get({ from, to, by, tenantId });
  if (flags.json) return printJson(report);
  if (!report.current) warn("a runner did not answer, so its latest use is missing");
  if (report.truncated) warn("the smallest items are left out, and are only in the total");
  await printList([...report.items, { key: "total", ...report.total }], USAGE_COLUMNS, flags);
}

async function showMetrics(target: string, flags: ClientFlags): Promise<void> {
  const plane = connect(flags);
  const metrics = await plane.usage.metrics((await findSandbox(plane, target)).id);
  await (flags.json ? printJson(metrics) : printList([metrics], METRICS_COLUMNS, flags));
}

export function registerUsage(program: Command): void {
  showing(program, "usage", "show totals of measured cpu, memory and execs")
    .option("--from <time>", "a date or time in ISO 8601 (default: 00:00 UTC)")
    .option("--to <time>", "the same (default: now)")
    .option("--by <group>", "hour, day, token or label:KEY (default: day)")
    .option("--tenant <id>", "another tenant, for an admin")
    .action(showUsage);
  showing(program, "metrics <sandbox>", "show what a sandbox is using now").action(showMetrics);
}
