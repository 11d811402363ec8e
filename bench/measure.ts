import type { Contender } from "./contender.ts";
import { messageOf } from "./harness/log.ts";
import { pause, settle } from "./harness/waiting.ts";
import type { Row, Trial } from "./rows/row.ts";

export interface Series {
  name: string;
  kind: Contender["kind"] | "baseline";
  samples: number[];
  rssGrowthMb?: Record<string, number> | undefined;
}

async function blaming<Value>(name: string, work: Promise<Value>): Promise<Value> {
  try {
    return await work;
  } catch (cause) {
    throw new Error(`${name}: ${messageOf(cause)}`, { cause });
  }
}

/** Gives each contender one turn a round, so that a slow spell of the machine falls on all of them. */
export async function measure(row: Row, contenders: Contender[], rounds: number): Promise<Series[]> {
  const entrants: (Series & { trial: Trial })[] = [];
  for (const contender of contenders) {
    const { name, kind } = contender;
    entrants.push({ name, kind, samples: [], trial: await blaming(name, row.prepare(contender)) });
  }
  const baseline = await row.baseline?.();
  if (baseline) entrants.push({ name: baseline.name, kind: "baseline", samples: [], trial: baseline });

  for (let round = 0; round < rounds; round++) {
    await pause(row.idleMs ?? 0);
    const first = round % entrants.length;
    for (const { name, samples, trial } of [...entrants.slice(first), ...entrants.slice(0, first)]) {
      await settle();
      samples.push(...(await blaming(name, trial.turn())));
    }
  }

  const series = entrants.map(({ trial, ...rest }) => ({ ...rest, rssGrowthMb: trial.growth?.() }));
  for (const { trial } of entrants) await trial.finish?.();
  return series;
}
