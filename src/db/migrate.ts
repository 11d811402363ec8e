import tables from "../../migrations/0000_tables.sql";
import totals from "../../migrations/0001_totals.sql";
import backends from "../../migrations/0002_backends.sql";
import policy from "../../migrations/0003_policy.sql";
import summaries from "../../migrations/0004_summaries.sql";

/** Every file of `migrations/`, in order. */
const MIGRATIONS: Record<string, string> = {
  "0000_tables.sql": tables,
  "0001_totals.sql": totals,
  "0002_backends.sql": backends,
  "0003_policy.sql": policy,
  "0004_summaries.sql": summaries,
};

/** The table that `wrangler d1 migrations apply` keeps, so either can do the work. */
const LEDGER = `CREATE TABLE IF NOT EXISTS d1_migrations (
  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)`;

let current = false;

async function applied(db: D1Database): Promise<string[]> {
  const [, names] = await db.batch<{ name: string }>([
    db.prepare(LEDGER),
    db.prepare("SELECT name FROM d1_migrations"),
  ]);
  return names?.results.map(({ name }) => name) ?? [];
}

/** Brings the database up to date, once in each isolate, so that no deploy can run ahead of its schema. */
export async function migrate(db: D1Database): Promise<void> {
  if (current) return;
  const done = await applied(db);
  for (const [name, script] of Object.entries(MIGRATIONS).filter(([each]) => !done.includes(each))) {
    const statements = script.split("--> statement-breakpoint").map((statement) => db.prepare(statement.trim()));
    try {
      await db.batch([db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name), ...statements]);
    } catch (error) {
      // A batch is atomic, so losing the race to another request has changed nothing.
      if (!(await applied(db)).includes(name)) throw error;
    }
  }
  current = true;
}
