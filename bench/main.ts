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
import type { Row } from "./rows/row.ts";

const EXIT_INTERRUPTED = 130;

const started = new Map<string, Promise<Contender>>();

/** Each is started for the first row that needs it. */
function productsFor({ pool, without }: Row, options: Options): Promise<Contender[]> {
  const starters = [startUp, ...(options.wrangler && !without?.includes("wrangler") ? [startWranglerDev] : [])];
  return allDone(
    starters.map((start) => {
      const key = `${start.name} ${pool}`;
      const product = started.get(key) ?? start(pool);
      started.set(key, product);
      return product;
    }),
  );
}

async function run(options: Options): Promise<void> {
  const { only = ROWS, quick = false } = options;
  const hasPeers = ({ without }: Row): boolean => options.peers && !without?.includes("peers");
  const peers = only.some(hasPeers) ? await startPeers() : [];
  const rows: RowResult[] = [];
  for (const row of only) {
    const contenders = [...(await productsFor(row, options)), ...(hasPeers(row) ? peers : [])];
    log(`Measuring ${row.title}`);
    rows.push(resultOf(row, await measure(row, contenders, row.rounds[quick ? "quick" : "full"])));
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
