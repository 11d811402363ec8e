import { z } from "zod";
import { Count } from "../../../../protocol/api/common.ts";
import type { Caller } from "../../../access/caller.ts";
import { isoTime } from "../../../db/database.ts";
import { getMetrics } from "../../../usage/routes.ts";
import { cpuCountOf } from "./view.ts";

export const MetricsQuery = z.strictObject({ start: Count, end: Count }).partial();

/** How long a sample stands for at E2B. */
const SAMPLE_SECONDS = 5;

const bytes = (mb: number | null): number => Math.round((mb ?? 0) * 2 ** 20);

/** No history is kept, so there is one sample if the span reaches the present, and otherwise none. */
export async function metrics(
  caller: Caller,
  id: string,
  { start = 0, end = Infinity }: z.infer<typeof MetricsQuery>,
): Promise<object[]> {
  const { cpus, memoryMb, diskMb, limits } = await getMetrics(caller, id);
  const now = Date.now() / 1000;
  // The SDKs round to the nearest second, which can be the next one.
  const at = Math.min(Math.max(Math.floor(now), start), end);
  if (at < start || at > now + 1 || at < now - SAMPLE_SECONDS) return [];
  return [
    {
      ...{ timestamp: isoTime(at * 1000), timestampUnix: at },
      ...{ cpuCount: cpuCountOf(limits.cpus), cpuUsedPct: Math.min(100, (100 * cpus) / limits.cpus) },
      ...{ memUsed: bytes(memoryMb), memTotal: bytes(limits.memoryMb), memCache: 0 },
      ...{ diskUsed: bytes(diskMb), diskTotal: bytes(limits.diskMb) },
    },
  ];
}
