import { DEFAULT_BACKEND, OWN_ENGINE, PEERS, withTargetFor } from "./backends.ts";
import type { Contender } from "./contender.ts";
import { DOOR_ROWS, doorsOf } from "./doors/index.ts";
import { interruption, withCleanup } from "./harness/cleanup.ts";
import { log, messageOf } from "./harness/log.ts";
import { allDone } from "./harness/waiting.ts";
import { measure } from "./measure.ts";
import { type Options, parseOptions } from "./options.ts";
import { type Peer, startPeer } from "./peers/start.ts";
import { startUp } from "./product/up.ts";
import { startWranglerDev } from "./product/wrangler-dev.ts";
import { describeEnvironment } from "./report/environment.ts";
import { type Report, toMarkdown } from "./report/markdown.ts";
import { type RowResult, resultOf } from "./report/results.ts";
import { ROWS } from "./rows/index.ts";
import type { Row } from "./rows/row.ts";

const EXIT_INTERRUPTED = 130;

const started = new Map<string, Promise<Contender>>();

/** Each is started for the first row that needs it. */
function productsFor({ pool, without }: Row, options: Options, own?: Peer): Promise<Contender[]> {
  const { backend, wrangler, doors, policy = false } = options;
  const alsoWrangler = wrangler && !policy && !doors && backend === DEFAULT_BACKEND && !without?.includes("wrangler");
  const starters = [startUp, ...(alsoWrangler ? [startWranglerDev] : [])];
  return allDone(
    starters.map((start) => {
      const key = `${start.name} ${pool}`;
      const product = started.get(key) ?? start({ pool, policy, backend, engine: own?.engine });
      started.set(key, product);
      return product;
    }),
  );
}

async function run(options: Options): Promise<void> {
  const { backend, doors, only, quick = false } = options;
  const chosen = doors
    ? DOOR_ROWS.filter((row) => only?.some(({ name }) => name === row.name) ?? true)
    : (only ?? ROWS);
  const hasPeers = ({ without }: Row): boolean => options.peers && !doors && !without?.includes("peers");
  const ownEngine = OWN_ENGINE[backend];
  const engines = ownEngine ? [ownEngine] : chosen.some(hasPeers) ? PEERS : [];
  const peers = await allDone(engines.map(startPeer));
  const rows: RowResult[] = [];
  for (const row of chosen) {
    const products = await productsFor(row, options, ownEngine && peers[0]);
    const contenders = doors ? products.flatMap(doorsOf) : [...products, ...(hasPeers(row) ? peers : [])];
    log(`Measuring ${row.title}`);
    rows.push(
      resultOf(withTargetFor(backend, row), await measure(row, contenders, row.rounds[quick ? "quick" : "full"])),
    );
  }
  const report: Report = { ...describeEnvironment(backend, peers), quick, rows };
  process.stdout.write(`${options.json ? JSON.stringify(report, null, 2) : toMarkdown(report)}\n`);
}

const options = parseOptions();
try {
  await withCleanup(() => run(options));
} catch (error) {
  log(interruption.aborted ? "Interrupted" : messageOf(error));
  process.exitCode = interruption.aborted ? EXIT_INTERRUPTED : 1;
}
