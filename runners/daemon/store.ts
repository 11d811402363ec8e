import { open } from "node:fs/promises";
import { join } from "node:path";
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import type { Network } from "../../protocol/api/network.ts";
import type { OnTtl, SandboxLimits } from "../../protocol/api/sandboxes.ts";
import type { ErrorBody } from "../../protocol/errors.ts";
import { type ExecRef, type ExecReport, REPORT_BATCH, type SandboxReport, type Setup } from "../../protocol/link.ts";
import type { Position } from "../../protocol/processes.ts";
import { openExclusive } from "./exclusive.ts";
import type { Books } from "./usage/ledger.ts";

export interface SandboxRecord extends SandboxReport {
  /** Null before the first start, and once the files have been removed. */
  slot: string | null;
  tenantId: string;
  setup: Setup;
  network: Network;
  /** Their names. */
  secrets: string[];
  /** What its image's name meant at its first start. The `system` image is always the present one. */
  imageId?: string | undefined;
  limits: SandboxLimits;
  env: Record<string, string>;
  idleMs: number;
  expiresAt: number | null;
  onTtl: OnTtl;
  /** Why its first start failed. */
  failure?: ErrorBody;
}

export interface ProcessRecord {
  /** As seen inside. Missing until the guest has told it. */
  pid?: number;
  tag?: string | undefined;
  terminal: boolean;
  /** The furthest that any client has got. */
  delivered: Position;
}

export interface ExecRecord extends ExecReport {
  /** Tells a repeat of the request from another request with the same id. */
  fingerprint: string;
  /** Names its spool files. */
  spool: string;
  /** Missing from the execs of an earlier release. */
  tenantId?: string;
  /** When its timeout runs out, unless it is paused meanwhile. */
  dueAt?: number | undefined;
  process?: ProcessRecord | undefined;
}

/** A record as it was read for a report. Marking it reported does nothing if it has changed since. */
export interface Unreported<T> {
  record: T;
  row: number;
  changes: number;
}

/** Each entry takes the file from one version to the next. */
const MIGRATIONS = [
  `CREATE TABLE sandboxes (
     id TEXT PRIMARY KEY, record TEXT NOT NULL, removed_at INTEGER, changes INTEGER NOT NULL DEFAULT 1);
   CREATE INDEX sandboxes_unreported ON sandboxes (changes) WHERE changes > 0;
   CREATE INDEX sandboxes_removed ON sandboxes (removed_at);
   CREATE TABLE execs (
     sandbox_id TEXT NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL, ended_at INTEGER,
     spooled INTEGER NOT NULL DEFAULT 0, changes INTEGER NOT NULL DEFAULT 1, UNIQUE (sandbox_id, id));
   CREATE INDEX execs_unreported ON execs (changes) WHERE changes > 0;
   CREATE INDEX execs_running ON execs (ended_at) WHERE ended_at IS NULL;
   CREATE INDEX execs_spooled ON execs (ended_at) WHERE spooled > 0;`,
  `UPDATE sandboxes SET record = json_set(record, '$.tenantId', '', '$.setup', json('{"isolation": "bubblewrap",
     "image": "system", "readOnlyRoot": true, "readOnlyWorkspace": false, "allowRoot": false, "mounts": []}'))`,
  `UPDATE sandboxes SET record = json_set(record, '$.network', 'off', '$.secrets', json('[]'))`,
  "CREATE TABLE usage (id INTEGER PRIMARY KEY, record TEXT NOT NULL)",
];

const SYNC_DELAY_MS = 500;

/** The runner's journal. A write survives the daemon's death at once, and a power loss about a second later. */
export class Store {
  readonly #path: string;
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #syncTimer: NodeJS.Timeout | undefined;
  onChange: () => void = () => {};

  constructor(base: string) {
    this.#path = join(base, "runner.db");
    this.#db = openExclusive(this.#path, `another runner is using ${base}`);
    this.#db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    this.#migrate();
  }

  saveSandbox(record: SandboxRecord): void {
    const removedAt = record.state === "deleted" && record.slot === null ? Date.now() : null;
    this.#write(
      `INSERT INTO sandboxes (id, record, removed_at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE
       SET record = excluded.record, removed_at = excluded.removed_at, changes = changes + 1`,
      [record.id, JSON.stringify(record), removedAt],
    );
  }

  sandbox(id: string): SandboxRecord | undefined {
    return this.#records<SandboxRecord>("SELECT record FROM sandboxes WHERE id = ?", id)[0];
  }

  /** All but those that are gone from the host, and known to be by the record. */
  sandboxes(): SandboxRecord[] {
    return this.#records("SELECT record FROM sandboxes WHERE removed_at IS NULL OR changes > 0");
  }

  saveExec(record: ExecRecord, spooledBytes = 0): void {
    this.#write(
      `INSERT INTO execs (sandbox_id, id, record, ended_at, spooled) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
       SET record = excluded.record, ended_at = excluded.ended_at, spooled = excluded.spooled, changes = changes + 1`,
      [record.sandboxId, record.id, JSON.stringify(record), record.end ? Date.now() : null, spooledBytes],
    );
  }

  /** For a change that the control plane need not hear of. */
  keepExec(record: ExecRecord): void {
    const update = this.#statement("UPDATE execs SET record = ? WHERE sandbox_id = ? AND id = ? AND ended_at IS NULL");
    update.run(JSON.stringify(record), record.sandboxId, record.id);
  }

  exec({ sandboxId, id }: ExecRef): ExecRecord | undefined {
    return this.#records<ExecRecord>("SELECT record FROM execs WHERE sandbox_id = ? AND id = ?", sandboxId, id)[0];
  }

  runningExecs(): ExecRecord[] {
    return this.#records("SELECT record FROM execs WHERE ended_at IS NULL");
  }

  spooledBytes(): number {
    return Number(this.#statement("SELECT total(spooled) AS bytes FROM execs WHERE spooled > 0").get()?.bytes);
  }

  oldestSpooled(): { record: ExecRecord; endedAt: number; bytes: number } | undefined {
    const row = this.#statement("SELECT * FROM execs WHERE spooled > 0 ORDER BY ended_at LIMIT 1").get();
    return row && { record: JSON.parse(String(row.record)), endedAt: Number(row.ended_at), bytes: Number(row.spooled) };
  }

  markUnspooled({ sandboxId, id }: ExecRef): void {
    this.#statement("UPDATE execs SET spooled = 0 WHERE sandbox_id = ? AND id = ?").run(sandboxId, id);
  }

  /** An exec's id is remembered for as long as its sandbox could run it again. */
  forgetRemovedBefore(time: number): void {
    const old = "SELECT id FROM sandboxes WHERE removed_at < ? AND changes = 0";
    this.#statement(`DELETE FROM execs WHERE sandbox_id IN (${old}) AND changes = 0 AND spooled = 0`).run(time);
    this.#statement(
      `DELETE FROM sandboxes WHERE id IN (${old}) AND NOT EXISTS (SELECT 1 FROM execs WHERE sandbox_id = sandboxes.id)`,
    ).run(time);
  }

  books(): Books | undefined {
    return this.#records<Books>("SELECT record FROM usage")[0];
  }

  saveBooks(json: string): void {
    this.#write("REPLACE INTO usage (id, record) VALUES (1, ?)", [json]);
  }

  unreported<T>(table: "sandboxes" | "execs"): Array<Unreported<T>> {
    return this.#statement(`SELECT rowid, record, changes FROM ${table} WHERE changes > 0 LIMIT ${REPORT_BATCH}`)
      .all()
      .map((row) => ({ record: JSON.parse(String(row.record)), row: Number(row.rowid), changes: Number(row.changes) }));
  }

  markReported(table: "sandboxes" | "execs", reported: Array<Unreported<unknown>>): void {
    this.#statement(
      `UPDATE ${table} SET changes = 0 FROM json_each(?) AS seen
       WHERE ${table}.rowid = seen.value ->> 0 AND changes = seen.value ->> 1`,
    ).run(JSON.stringify(reported.map(({ row, changes }) => [row, changes])));
  }

  /** Off the main thread, so that no exec waits for the disk. */
  async sync(): Promise<void> {
    const log = await open(`${this.#path}-wal`, "r");
    await log.datasync().finally(() => log.close());
  }

  close(): void {
    clearTimeout(this.#syncTimer);
    this.#db.close();
  }

  #migrate(): void {
    this.#db.exec("BEGIN EXCLUSIVE");
    const version = Number(this.#db.prepare("PRAGMA user_version").get()?.user_version);
    if (version > MIGRATIONS.length) throw new Error(`${this.#path} is from a newer Sandplane: upgrade the runner`);
    for (const migration of MIGRATIONS.slice(version)) this.#db.exec(migration);
    this.#db.exec(`PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
  }

  #statement(sql: string): StatementSync {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #records<T>(sql: string, ...values: SQLInputValue[]): T[] {
    return this.#statement(sql)
      .all(...values)
      .map(({ record }) => JSON.parse(String(record)));
  }

  #write(sql: string, values: SQLInputValue[]): void {
    this.#statement(sql).run(...values);
    this.#syncTimer ??= setTimeout(() => {
      this.#syncTimer = undefined;
      // A disk that cannot sync also fails the next checkpoint, which is reported.
      this.sync().catch(() => {});
    }, SYNC_DELAY_MS);
    this.onChange();
  }
}
