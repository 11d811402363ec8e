CREATE TABLE `execs` (
	`sandbox_id` text NOT NULL,
	`id` text NOT NULL,
	`command` text NOT NULL,
	`started_at` integer NOT NULL,
	`duration_ms` real,
	`end` text,
	`stdout_bytes` integer NOT NULL,
	`stderr_bytes` integer NOT NULL,
	PRIMARY KEY(`sandbox_id`, `id`)
);
--> statement-breakpoint
CREATE INDEX `execs_by_sandbox` ON `execs` (`sandbox_id`,`started_at`,`id`);--> statement-breakpoint
CREATE INDEX `execs_by_age` ON `execs` (`started_at`);--> statement-breakpoint
CREATE TABLE `runners` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`tenant_id` text,
	`labels` text NOT NULL,
	`state` text NOT NULL,
	`join_hash` text NOT NULL,
	`credential_hash` text,
	`isolation` text,
	`enforcement` text,
	`max_sandboxes` integer DEFAULT 0 NOT NULL,
	`max_millicpus` integer DEFAULT 0 NOT NULL,
	`max_memory_mb` integer DEFAULT 0 NOT NULL,
	`used_sandboxes` integer DEFAULT 0 NOT NULL,
	`used_millicpus` integer DEFAULT 0 NOT NULL,
	`used_memory_mb` integer DEFAULT 0 NOT NULL,
	`created_at` integer NOT NULL,
	`connected_at` integer,
	`expected_until` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `runners_join_hash_unique` ON `runners` (`join_hash`);--> statement-breakpoint
CREATE UNIQUE INDEX `runners_credential_hash_unique` ON `runners` (`credential_hash`);--> statement-breakpoint
CREATE TABLE `sandboxes` (
	`id` text PRIMARY KEY NOT NULL,
	`tenant_id` text NOT NULL,
	`runner_id` text NOT NULL,
	`passed_over` text NOT NULL,
	`name` text,
	`idempotency_key` text,
	`request_hash` text,
	`state` text NOT NULL,
	`reason` text,
	`generation` integer NOT NULL,
	`profile` text NOT NULL,
	`image` text NOT NULL,
	`isolation` text NOT NULL,
	`enforcement` text NOT NULL,
	`millicpus` integer NOT NULL,
	`memory_mb` integer NOT NULL,
	`pids` integer NOT NULL,
	`disk_mb` integer NOT NULL,
	`origin` text NOT NULL,
	`env` text NOT NULL,
	`labels` text NOT NULL,
	`runner_labels` text NOT NULL,
	`idle_ms` integer NOT NULL,
	`ttl_ms` integer,
	`on_ttl` text NOT NULL,
	`created_at` integer NOT NULL,
	`expires_at` integer,
	`start_by` integer NOT NULL,
	`fallback` text NOT NULL,
	`started_at` integer,
	`purged_at` integer
);
--> statement-breakpoint
CREATE INDEX `sandboxes_by_tenant` ON `sandboxes` (`tenant_id`,`id`) WHERE state != 'deleted';--> statement-breakpoint
CREATE INDEX `sandboxes_by_state` ON `sandboxes` (`tenant_id`,`state`,`id`);--> statement-breakpoint
CREATE INDEX `sandboxes_by_runner` ON `sandboxes` (`runner_id`,`state`) WHERE purged_at IS NULL;--> statement-breakpoint
CREATE INDEX `sandboxes_starting` ON `sandboxes` (`start_by`) WHERE state = 'starting';--> statement-breakpoint
CREATE INDEX `sandboxes_expiring` ON `sandboxes` (`expires_at`) WHERE state != 'deleted' AND expires_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sandboxes_purged` ON `sandboxes` (`purged_at`) WHERE purged_at IS NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `sandboxes_live_name` ON `sandboxes` (`tenant_id`,`name`) WHERE name IS NOT NULL AND state NOT IN ('failed', 'deleted');--> statement-breakpoint
CREATE UNIQUE INDEX `sandboxes_key` ON `sandboxes` (`tenant_id`,`idempotency_key`) WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE TABLE `snapshots` (
	`id` text PRIMARY KEY NOT NULL,
	`tenant_id` text NOT NULL,
	`sandbox_id` text NOT NULL,
	`runner_id` text NOT NULL,
	`name` text,
	`idempotency_key` text,
	`state` text NOT NULL,
	`format` integer NOT NULL,
	`bytes` integer NOT NULL,
	`sha256` text NOT NULL,
	`disk_mb` integer NOT NULL,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `snapshots_by_tenant` ON `snapshots` (`tenant_id`,`id`);--> statement-breakpoint
CREATE UNIQUE INDEX `snapshots_key` ON `snapshots` (`sandbox_id`,`idempotency_key`);--> statement-breakpoint
CREATE INDEX `snapshots_unfinished` ON `snapshots` (`created_at`) WHERE state != 'ready';--> statement-breakpoint
CREATE TABLE `tenants` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`max_sandboxes` integer DEFAULT 0 NOT NULL,
	`max_millicpus` integer DEFAULT 0 NOT NULL,
	`max_memory_mb` integer DEFAULT 0 NOT NULL,
	`used_sandboxes` integer DEFAULT 0 NOT NULL,
	`used_millicpus` integer DEFAULT 0 NOT NULL,
	`used_memory_mb` integer DEFAULT 0 NOT NULL,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tenants_name_unique` ON `tenants` (`name`);--> statement-breakpoint
CREATE TABLE `tokens` (
	`id` text PRIMARY KEY NOT NULL,
	`hash` text NOT NULL,
	`tenant_id` text NOT NULL,
	`parent_id` text,
	`name` text NOT NULL,
	`scopes` text NOT NULL,
	`created_at` integer NOT NULL,
	`expires_at` integer,
	`revoked_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tokens_hash_unique` ON `tokens` (`hash`);--> statement-breakpoint
CREATE INDEX `tokens_by_tenant` ON `tokens` (`tenant_id`,`id`);--> statement-breakpoint
CREATE INDEX `tokens_by_parent` ON `tokens` (`parent_id`);