import type { Contender } from "../contender.ts";
import { pause } from "../harness/waiting.ts";
import type { Row, Trial } from "./row.ts";
import { openSandboxes, removeSandboxes, repeatFor } from "./steps.ts";

/** Lets the product's pool refill. Every contender gets the same pause. */
const REFILL_MS = 150;
const WARM_UP_MS = 500;
const BURST = 100;

async function timeCreates(contender: Contender, count: number): Promise<number[]> {
  await pause(REFILL_MS);
  const start = performance.now();
  const sandboxes = await openSandboxes(contender, count);
  const elapsed = performance.now() - start;
  await removeSandboxes(contender, sandboxes);
  return [elapsed];
}

async function prepareCreates(contender: Contender, count: number): Promise<Trial> {
  await repeatFor(WARM_UP_MS, async () => removeSandboxes(contender, await openSandboxes(contender, 1)));
  return { turn: () => timeCreates(contender, count) };
}

export const pooledCreate: Row = {
  name: "create",
  title: "create to first result, from the pool",
  unit: "ms",
  target: { against: "peer", ratio: 8 },
  pool: true,
  rounds: { full: 12, quick: 3 },
  prepare: (contender) => prepareCreates(contender, 1),
};

export const coldCreate: Row = {
  ...pooledCreate,
  name: "cold",
  title: "create to first result, pool off",
  target: { against: "peer", ratio: 2.5 },
  pool: false,
};

export const burstCreate: Row = {
  ...pooledCreate,
  name: "burst",
  title: `${BURST} creates at once, to the last first result`,
  target: { against: "peer", ratio: 2 },
  rounds: { full: 2, quick: 1 },
  prepare: (contender) => prepareCreates(contender, BURST),
};
