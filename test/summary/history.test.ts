import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { costOf, READS, RECORDING_WORKER } from "../../bench/history/reads.ts";
import { BUSY, seedHistory } from "../../bench/history/seed.ts";
import { startStack } from "../support/stack.ts";

const stack = await startStack({ runner: false, main: RECORDING_WORKER });
afterAll(() => stack.stop());
const plane = { url: stack.url, token: stack.adminToken, db: await stack.miniflare.getD1Database("DB") };
await seedHistory(plane.db, { sandboxes: 3000, execs: 10_000 });

test("nothing that a dashboard asks for reads the whole history", async () => {
  const rows = {};
  for (const path of READS) rows[path] = (await costOf(plane, path)).rows;
  // The most is for a page of 100, of a label that one sandbox in five has.
  expect(Object.entries(rows).filter(([, count]) => count > 500)).toEqual([]);
  expect(rows.sandboxes).toBeGreaterThan(100);
});

test("the rollups of 29 days agree with the history", async () => {
  const { total, series, sandboxes } = await stack.admin.ok("GET", "/v1/summary?range=month");
  const all = async (query) => (await plane.db.prepare(query).all()).results;
  const days = await all(`SELECT strftime('%FT00:00:00.000Z', (started_at + duration_ms) / 1000, 'unixepoch') AS time,
    count(*) AS execs, sum("end" ->> 'exitCode' IS NOT 0) AS failed FROM execs GROUP BY 1 ORDER BY 1`);
  expect(series.filter(({ execs }) => execs > 0)).toMatchObject(days);
  for (const [name, rank] of Object.entries({ p50Ms: 5000, p95Ms: 9500 })) {
    const [{ ms }] = await all(`SELECT duration_ms AS ms FROM execs ORDER BY 1 LIMIT 1 OFFSET ${rank - 1}`);
    expect(Math.abs(total[name] / ms - 1)).toBeLessThan(0.05);
  }
  for (const { state, count } of await all("SELECT state, count(*) AS count FROM sandboxes GROUP BY 1"))
    expect(sandboxes[state]).toBe(count);
  expect((await all("SELECT * FROM exec_rollups")).length).toBeLessThanOrEqual(200);
});

test("the rollups cost an exec one row, and the feed none while nobody listens", async () => {
  const insert = `INSERT INTO execs VALUES ('${BUSY}', ?, 'true', ${Date.now()}, 1, '{"reason":"killed"}', 0, 0)`;
  const written = async (id) => (await plane.db.prepare(insert).bind(id).run()).meta.rows_written;
  await stack.admin.raw("GET", "/v1/events?follow=false");
  await written("first");
  const listening = await written("heard");
  await plane.db.exec("UPDATE listeners SET until = 0");
  const unheard = await written("unheard");
  await plane.db.exec("DROP TRIGGER count_added_exec");
  const bare = await written("bare");
  expect([unheard - bare, listening - bare]).toEqual([1, 2]);
});

test("the migration counts the sandboxes that were there before it", async () => {
  const script = readFileSync(new URL("../../migrations/0004_summaries.sql", import.meta.url), "utf8");
  const backfill = script.split("--> statement-breakpoint").find((each) => /^\s*INSERT/.test(each));
  const counts = async () => (await stack.admin.ok("GET", "/v1/summary")).sandboxes;
  const kept = await counts();
  await plane.db.batch(["DELETE FROM sandbox_counts", backfill].map((query) => plane.db.prepare(query)));
  expect(await counts()).toEqual({ ...kept, paused: 3 });
});
