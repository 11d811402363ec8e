import type { Contender } from "./contender.ts";
import { interruption, withCleanup } from "./harness/cleanup.ts";
import { log, messageOf } from "./harness/log.ts";
import { allDone } from "./harness/waiting.ts";
import { measure } from "./measure.ts";
import { type Options, parseOptions } from "./options.ts";
import { startPeers } from "./peers/start.ts";
import { startUp } from "./product/up.ts";
import { startWranglerDev } from "./product/wrangler-dev.ts";
import { describeEnvironment } from "./report/environment.ts";
import { type Report, toMarkdown } from "./report/markdown.ts";
import { type RowResult, resultOf } from "./report/results.ts";
import { ROWS } from "./rows/index.ts";

const EXIT_INTERRUPTED = 130;

function startProducts(pool: boolean, { wrangler }: Options): Promise<Contender[]> {
  log(`Starting Sandplane with the pool ${pool ? "on" : "off"}`);
  return allDone([startUp(pool), ...(wrangler ? [startWranglerDev(pool)] : [])]);
}

async function run(options: Options): Promise<void> {
  const { only = ROWS, quick = false } = options;
  const peers = options.peers ? await startPeers() : [];
  const productsByPool = new Map<boolean, Contender[]>();
  const rows: RowResult[] = [];
  for (const row of only) {
    const products = productsByPool.get(row.pool) ?? (await startProducts(row.pool, options));
    productsByPool.set(row.pool, products);
    log(`Measuring ${row.title}`);
    rows.push(resultOf(row, await measure(row, [...products, ...peers], row.rounds[quick ? "quick" : "full"])));
  }
  const report: Report = { ...describeEnvironment(peers), quick, rows };
  process.stdout.write(`${options.json ? JSON.stringify(report, null, 2) : toMarkdown(report)}\n`);
}

const options = parseOptions();
try {
  await withCleanup(() => run(options));
} catch (error) {
  log(interruption.aborted ? "Interrupted" : messageOf(error));
  process.exitCode = interruption.aborted ? EXIT_INTERRUPTED : 1;
}
