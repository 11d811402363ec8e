-- What summaries and the live feed read. Triggers write it in the transaction of each change, so no code path can miss
-- one or count it twice. The tables have no rowid, which drizzle-kit cannot express: a write is then one row, not two.
CREATE TABLE sandbox_counts (
  tenant_id TEXT NOT NULL, profile TEXT NOT NULL, counts TEXT NOT NULL, PRIMARY KEY (tenant_id, profile)
) WITHOUT ROWID;
--> statement-breakpoint
INSERT INTO sandbox_counts SELECT tenant_id, profile, json_group_object(state, n)
FROM (SELECT tenant_id, profile, state, count(*) AS n FROM sandboxes GROUP BY 1, 2, 3) GROUP BY 1, 2;
--> statement-breakpoint
CREATE TRIGGER count_added_sandbox AFTER INSERT ON sandboxes BEGIN
  INSERT INTO sandbox_counts VALUES (NEW.tenant_id, NEW.profile, json_object(NEW.state, 1))
  ON CONFLICT DO UPDATE SET counts = json_set(counts, '$.' || NEW.state, coalesce(counts ->> NEW.state, 0) + 1);
END;
--> statement-breakpoint
CREATE TRIGGER count_changed_sandbox AFTER UPDATE OF state ON sandboxes WHEN OLD.state != NEW.state BEGIN
  UPDATE sandbox_counts SET counts = json_set(counts,
    '$.' || OLD.state, (counts ->> OLD.state) - 1, '$.' || NEW.state, coalesce(counts ->> NEW.state, 0) + 1)
  WHERE tenant_id = NEW.tenant_id AND profile = NEW.profile;
END;
--> statement-breakpoint
CREATE TRIGGER count_pruned_sandbox AFTER DELETE ON sandboxes BEGIN
  UPDATE sandbox_counts SET counts = json_set(counts, '$.' || OLD.state, (counts ->> OLD.state) - 1)
  WHERE tenant_id = OLD.tenant_id AND profile = OLD.profile;
END;
--> statement-breakpoint
-- The execs that ended in the `span` seconds from `at`. `counts` has a key for each outcome, and `dN` for the
-- durations of 2^(N/8) ms up to the next. Rows merge by adding their counts.
CREATE TABLE exec_rollups (
  tenant_id TEXT NOT NULL, span INTEGER NOT NULL, at INTEGER NOT NULL, profile TEXT NOT NULL, counts TEXT NOT NULL,
  PRIMARY KEY (tenant_id, span, at, profile)
) WITHOUT ROWID;
--> statement-breakpoint
-- It holds nothing: an insert into it is a call of the trigger below, which two others share.
CREATE VIEW ended_execs (sandbox_id, started_at, duration_ms, ending) AS SELECT NULL, NULL, NULL, NULL WHERE 0;
--> statement-breakpoint
CREATE TRIGGER roll_up_exec INSTEAD OF INSERT ON ended_execs BEGIN
  INSERT INTO exec_rollups
  SELECT tenant_id, 60, at - at % 60, profile, json_patch(json_object(outcome, 1), json_object(bucket, iif(timed, 1, NULL)))
  FROM sandboxes, (SELECT
    CAST(min(unixepoch(), coalesce((NEW.started_at + NEW.duration_ms) / 1000, unixepoch())) AS INTEGER) AS at,
    iif(NEW.ending ->> 'exitCode' = 0, 'ok', NEW.ending ->> 'reason') AS outcome,
    'd' || CAST(8 * log2(min(max(coalesce(NEW.duration_ms, 0), 1), 1e10)) AS INTEGER) AS bucket,
    NEW.duration_ms IS NOT NULL AND NEW.ending ->> 'reason' NOT IN ('lost', 'spawn_failed') AS timed)
  WHERE id = NEW.sandbox_id
  ON CONFLICT DO UPDATE SET counts = json_patch(counts,
    (SELECT json_group_object(key, value + coalesce(exec_rollups.counts ->> key, 0)) FROM json_each(excluded.counts)));
END;
--> statement-breakpoint
CREATE TRIGGER count_added_exec AFTER INSERT ON execs WHEN NEW."end" IS NOT NULL BEGIN
  INSERT INTO ended_execs VALUES (NEW.sandbox_id, NEW.started_at, NEW.duration_ms, NEW."end");
END;
--> statement-breakpoint
CREATE TRIGGER count_ended_exec AFTER UPDATE OF "end" ON execs WHEN OLD."end" IS NULL AND NEW."end" IS NOT NULL BEGIN
  INSERT INTO ended_execs VALUES (NEW.sandbox_id, NEW.started_at, NEW.duration_ms, NEW."end");
END;
--> statement-breakpoint
CREATE VIEW folds (tenant_id, narrower, wider) AS SELECT NULL, NULL, NULL WHERE 0;
--> statement-breakpoint
-- Only whole steps move, so each is written once. The current one and the one before it stay.
CREATE TRIGGER fold INSTEAD OF INSERT ON folds BEGIN
  INSERT INTO exec_rollups SELECT NEW.tenant_id, NEW.wider, step, profile, json_group_object(key, n) FROM (
    SELECT at - at % NEW.wider AS step, profile, key, sum(value) AS n FROM exec_rollups CROSS JOIN json_each(counts)
    WHERE tenant_id = NEW.tenant_id AND span = NEW.narrower AND at < (unixepoch() / NEW.wider - 1) * NEW.wider
    GROUP BY 1, 2, 3
  ) WHERE 1 GROUP BY step, profile
  ON CONFLICT DO UPDATE SET counts = json_patch(counts,
    (SELECT json_group_object(key, value + coalesce(exec_rollups.counts ->> key, 0)) FROM json_each(excluded.counts)));
  DELETE FROM exec_rollups
  WHERE tenant_id = NEW.tenant_id AND span = NEW.narrower AND at < (unixepoch() / NEW.wider - 1) * NEW.wider;
END;
--> statement-breakpoint
-- With each new minute of a tenant, its old minutes become hours, and its old hours days, of which 31 are kept.
CREATE TRIGGER age_rollups AFTER INSERT ON exec_rollups WHEN NEW.span = 60 BEGIN
  INSERT INTO folds VALUES (NEW.tenant_id, 60, 3600), (NEW.tenant_id, 3600, 86400);
  DELETE FROM exec_rollups WHERE tenant_id = NEW.tenant_id AND span = 86400 AND at < unixepoch() - 31 * 86400;
END;
--> statement-breakpoint
-- A tenant's changes are noted only while it has a row here whose `until`, in seconds, has not passed.
-- All of those after the position `since` are on record.
CREATE TABLE listeners (tenant_id TEXT PRIMARY KEY, since INTEGER NOT NULL, until INTEGER NOT NULL) WITHOUT ROWID;
--> statement-breakpoint
-- A position rises with each change of a tenant, and is never behind the time in microseconds.
-- `owner` decides who sees it: the profile of a sandbox, the asker of an approval, or the tenant of a runner.
CREATE TABLE changes (
  tenant_id TEXT NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL, sandbox_id TEXT,
  state TEXT NOT NULL, owner TEXT, PRIMARY KEY (tenant_id, position)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE VIEW new_changes AS SELECT tenant_id, kind, id, sandbox_id, state, owner FROM changes WHERE 0;
--> statement-breakpoint
CREATE TRIGGER note_change INSTEAD OF INSERT ON new_changes BEGIN
  INSERT INTO changes SELECT NEW.tenant_id,
    max(unixepoch() * 1000000, since + 1, coalesce((SELECT max(position) FROM changes WHERE tenant_id = NEW.tenant_id), 0) + 1),
    NEW.kind, NEW.id, NEW.sandbox_id, NEW.state, NEW.owner
  FROM listeners WHERE tenant_id = NEW.tenant_id AND until > unixepoch();
END;
--> statement-breakpoint
CREATE TRIGGER note_added_sandbox AFTER INSERT ON sandboxes BEGIN
  INSERT INTO new_changes VALUES (NEW.tenant_id, 'sandbox', NEW.id, NEW.id, NEW.state, NEW.profile);
END;
--> statement-breakpoint
CREATE TRIGGER note_changed_sandbox AFTER UPDATE OF state, labels, network, idle_ms, expires_at, on_ttl ON sandboxes
WHEN (OLD.state, OLD.labels, OLD.network, OLD.idle_ms, OLD.expires_at, OLD.on_ttl)
  IS NOT (NEW.state, NEW.labels, NEW.network, NEW.idle_ms, NEW.expires_at, NEW.on_ttl) BEGIN
  INSERT INTO new_changes VALUES (NEW.tenant_id, 'sandbox', NEW.id, NEW.id, NEW.state, NEW.profile);
END;
--> statement-breakpoint
CREATE TRIGGER note_added_exec AFTER INSERT ON execs BEGIN
  INSERT INTO new_changes SELECT tenant_id, 'exec', NEW.id, id, iif(NEW."end" IS NULL, 'running', 'ended'), profile
  FROM sandboxes WHERE id = NEW.sandbox_id;
END;
--> statement-breakpoint
CREATE TRIGGER note_changed_exec AFTER UPDATE OF "end" ON execs WHEN OLD."end" IS NOT NEW."end" BEGIN
  INSERT INTO new_changes SELECT tenant_id, 'exec', NEW.id, id, iif(NEW."end" IS NULL, 'running', 'ended'), profile
  FROM sandboxes WHERE id = NEW.sandbox_id;
END;
--> statement-breakpoint
CREATE TRIGGER note_added_approval AFTER INSERT ON approvals BEGIN
  INSERT INTO new_changes VALUES (NEW.tenant_id, 'approval', NEW.id, NEW.sandbox_id, NEW.state, NEW.asked_by);
END;
--> statement-breakpoint
CREATE TRIGGER note_changed_approval AFTER UPDATE OF state ON approvals WHEN OLD.state IS NOT NEW.state BEGIN
  INSERT INTO new_changes VALUES (NEW.tenant_id, 'approval', NEW.id, NEW.sandbox_id, NEW.state, NEW.asked_by);
END;
--> statement-breakpoint
CREATE TRIGGER note_added_runner AFTER INSERT ON runners BEGIN
  INSERT INTO new_changes SELECT tenant_id, 'runner', NEW.id, NULL, NEW.state, NEW.tenant_id FROM listeners;
END;
--> statement-breakpoint
CREATE TRIGGER note_changed_runner AFTER UPDATE OF state, draining, labels, offers, connected_at ON runners
WHEN (OLD.state, OLD.draining, OLD.labels, OLD.offers, OLD.connected_at)
  IS NOT (NEW.state, NEW.draining, NEW.labels, NEW.offers, NEW.connected_at) BEGIN
  INSERT INTO new_changes SELECT tenant_id, 'runner', NEW.id, NULL, NEW.state, NEW.tenant_id FROM listeners;
END;
