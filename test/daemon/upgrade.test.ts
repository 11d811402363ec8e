import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { startPlane } from "../../client/cli/local/plane.ts";
import { newSecret } from "../../protocol/ids.ts";
import { apiClient } from "../support/api.ts";
import { useStack } from "../support/fixture.ts";
import { PACKAGE } from "../support/runner.ts";

const stack = useStack();

const ROWS_OF_0_1 = [
  `INSERT INTO sandboxes (id, tenant_id, runner_id, passed_over, state, generation, profile, image, isolation, enforcement,
     millicpus, memory_mb, pids, disk_mb, origin, env, labels, runner_labels, idle_ms, on_ttl, created_at, start_by, fallback)
   VALUES ('sb1', 'default', 'rn1', '[]', 'stopped', 1, 'default', 'system', 'bubblewrap', '{}',
     1000, 512, 128, 2048, '{}', '{}', '{"a":"b"}', '{}', 0, 'delete', 1, 1, 'failed')`,
  `INSERT INTO snapshots (id, tenant_id, sandbox_id, runner_id, state, format, bytes, sha256, disk_mb, created_at)
   VALUES ('sn1', 'default', 'sb1', 'rn1', 'ready', 1, 9, '', 2048, 1)`,
];

test("the record of release 0.1 opens whole", async () => {
  const [folder, adminToken] = [mkdtempSync(join(tmpdir(), "sandplane-test-")), newSecret("sp")];
  const { url, miniflare } = await startPlane({
    host: "127.0.0.1",
    port: 0,
    folder,
    adminToken,
    secretsKey: adminToken,
  });
  onTestFinished(() => miniflare.dispose().then(() => rmSync(folder, { recursive: true })));
  const db = await miniflare.getD1Database("DB");
  const released = ["0000_tables.sql", "0001_totals.sql"].flatMap((name) => [
    ...readFileSync(join(PACKAGE, "migrations", name), "utf8").split("--> statement-breakpoint"),
    `INSERT INTO d1_migrations (name) VALUES ('${name}')`,
  ]);
  const ledger = "CREATE TABLE d1_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE)";
  await db.batch([ledger, ...released, ...ROWS_OF_0_1].map((statement) => db.prepare(statement.trim())));

  const api = apiClient(url, adminToken);
  const asBefore = { labels: { a: "b" }, network: "off", tier: "sandbox_edit", readOnlyRoot: true, mounts: [] };
  expect(await api.ok("GET", "/v1/sandboxes/sb1")).toMatchObject({ state: "stopped", ...asBefore });
  expect(await api.ok("GET", "/v1/snapshots/sn1")).toMatchObject({ bytes: 9, image: "system" });
  expect((await api.ok("GET", "/v1/tenants/default")).used.sandboxes).toBe(1);
});

test("a runner's journal of release 0.1 opens, and its sandboxes run", async () => {
  const runner = await stack.addRunner();
  const sandbox = await stack.api.create();
  await sandbox.exec("echo kept >file");
  await runner.kill("SIGTERM");
  const journal = new DatabaseSync(join(runner.base, "runner.db"));
  const kept = ["id", "generation", "state", "slot", "limits", "env", "idleMs", "expiresAt", "onTtl"];
  const record = `json_object(${kept.map((key) => `'${key}', record -> '${key}'`).join(", ")})`;
  journal.exec(`UPDATE sandboxes SET record = ${record}; DROP TABLE usage; PRAGMA user_version = 1`);
  journal.close();
  await runner.start();
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
  await stack.api.ok("POST", `${sandbox.path}/stop`);
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
});
