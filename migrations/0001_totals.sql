-- Totals per tenant and per runner follow the sandbox rows, so that no code path can leak them.
-- Rows are only deleted once they are failed or deleted, when they count for nothing.
CREATE TRIGGER sandboxes_added AFTER INSERT ON sandboxes BEGIN
  UPDATE tenants SET
    used_sandboxes = used_sandboxes + (NEW.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus + (NEW.state IN ('starting', 'running')) * NEW.millicpus,
    used_memory_mb = used_memory_mb + (NEW.state IN ('starting', 'running', 'paused')) * NEW.memory_mb
  WHERE id = NEW.tenant_id;
  UPDATE runners SET
    used_sandboxes = used_sandboxes + (NEW.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus + (NEW.state IN ('starting', 'running')) * NEW.millicpus,
    used_memory_mb = used_memory_mb + (NEW.state IN ('starting', 'running', 'paused')) * NEW.memory_mb
  WHERE id = NEW.runner_id;
END;
--> statement-breakpoint
CREATE TRIGGER sandboxes_changed AFTER UPDATE OF state, runner_id ON sandboxes
WHEN OLD.runner_id != NEW.runner_id OR (OLD.state != NEW.state AND NOT (OLD.state = 'starting' AND NEW.state = 'running'))
BEGIN
  UPDATE tenants SET
    used_sandboxes = used_sandboxes - (OLD.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus - (OLD.state IN ('starting', 'running')) * OLD.millicpus,
    used_memory_mb = used_memory_mb - (OLD.state IN ('starting', 'running', 'paused')) * OLD.memory_mb
  WHERE id = OLD.tenant_id;
  UPDATE runners SET
    used_sandboxes = used_sandboxes - (OLD.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus - (OLD.state IN ('starting', 'running')) * OLD.millicpus,
    used_memory_mb = used_memory_mb - (OLD.state IN ('starting', 'running', 'paused')) * OLD.memory_mb
  WHERE id = OLD.runner_id;
  UPDATE tenants SET
    used_sandboxes = used_sandboxes + (NEW.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus + (NEW.state IN ('starting', 'running')) * NEW.millicpus,
    used_memory_mb = used_memory_mb + (NEW.state IN ('starting', 'running', 'paused')) * NEW.memory_mb
  WHERE id = NEW.tenant_id;
  UPDATE runners SET
    used_sandboxes = used_sandboxes + (NEW.state NOT IN ('failed', 'deleted')),
    used_millicpus = used_millicpus + (NEW.state IN ('starting', 'running')) * NEW.millicpus,
    used_memory_mb = used_memory_mb + (NEW.state IN ('starting', 'running', 'paused')) * NEW.memory_mb
  WHERE id = NEW.runner_id;
END;
--> statement-breakpoint
INSERT INTO tenants (id, name, max_sandboxes, max_millicpus, max_memory_mb, created_at)
VALUES ('default', 'default', 1000, 256000, 262144, unixepoch() * 1000);
