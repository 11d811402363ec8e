// Seeds a long history in a scratch control plane, and measures what a dashboard asks of it.
//   node bench/history.ts [--sandboxes 10000] [--execs 1000000] [--plans] [--serve]
// With --serve it then prints a sign-in link, and stays up until it is interrupted.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startPlane } from "../client/cli/local/plane.ts";
import { shutdownSignal } from "../client/cli/shutdown.ts";
import { Sandplane } from "../client/sdk/index.ts";
import { newSecret } from "../protocol/ids.ts";
import { log } from "./harness/log.ts";
import { timed } from "./harness/timing.ts";
import { costOf, get, READS, RECORDING_WORKER, SCANS } from "./history/reads.ts";
import { seedHistory } from "./history/seed.ts";

const SAMPLES = 9;

const { values: flags } = parseArgs({
  options: {
    sandboxes: { type: "string", default: "10000" },
    execs: { type: "string", default: "1000000" },
    plans: { type: "boolean" },
    serve: { type: "boolean" },
  },
});
const size = { sandboxes: Number(flags.sandboxes), execs: Number(flags.execs) };
if (!Object.values(size).every((count) => Number.isSafeInteger(count) && count > 0))
  throw new Error("--sandboxes and --execs take whole numbers above 0");

const [folder, token, stopped] = [mkdtempSync(join(tmpdir(), "sandplane-history-")), newSecret("sp"), shutdownSignal()];
const secrets = { adminToken: token, secretsKey: newSecret("sp") };
const { url, miniflare } = await startPlane({ host: "127.0.0.1", port: 0, folder, main: RECORDING_WORKER, ...secrets });
stopped.addEventListener("abort", () => miniflare.dispose());
try {
  const plane = { url, token, db: await miniflare.getD1Database("DB") };
  // The first request applies the migrations.
  await get(plane, "self");
  log(`seeded in ${Math.round((await timed(() => seedHistory(plane.db, size))) / 1000)} s`);
  console.log("| GET /v1/ | rows read | median ms |\n| --- | --- | --- |");
  for (const path of [...READS, ...SCANS]) {
    const { rows, plans } = await costOf(plane, path);
    const times: number[] = [];
    while (times.length < SAMPLES) times.push(await timed(() => get(plane, path)));
    console.log(`| \`${path}\` | ${rows} | ${times.sort((a, b) => a - b)[SAMPLES >> 1]?.toFixed(1)} |`);
    if (flags.plans) for (const plan of plans) log(`    ${plan}`);
  }
  if (flags.serve) {
    console.log((await new Sandplane({ url, token }).signIns.create()).url);
    await once(stopped, "abort");
  }
} finally {
  await miniflare.dispose().catch(() => {});
  rmSync(folder, { recursive: true, force: true });
}
