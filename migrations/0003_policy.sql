CREATE TABLE `audit` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`at` integer NOT NULL,
	`actor` text NOT NULL,
	`action` text NOT NULL,
	`sandbox_id` text,
	`target` text,
	`outcome` text NOT NULL,
	`code` text,
	`approval_id` text,
	`count` integer NOT NULL,
	`details` text NOT NULL,
	`admin_only` integer DEFAULT false NOT NULL,
	`revision` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE INDEX `audit_by_actor` ON `audit` (`tenant_id`,`actor`,`id`);--> statement-breakpoint
CREATE INDEX `audit_by_action` ON `audit` (`tenant_id`,`action`,`id`);--> statement-breakpoint
CREATE INDEX `audit_by_sandbox` ON `audit` (`tenant_id`,`sandbox_id`,`id`) WHERE sandbox_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `audit_by_outcome` ON `audit` (`tenant_id`,`outcome`,`id`) WHERE outcome != 'ok';--> statement-breakpoint
CREATE TABLE `approvals` (
	`id` text PRIMARY KEY NOT NULL,
	`tenant_id` text NOT NULL,
	`asked_by` text NOT NULL,
	`sandbox_id` text,
	`action` text NOT NULL,
	`request` text NOT NULL,
	`hash` text NOT NULL,
	`state` text NOT NULL,
	`used_for` text,
	`decided_by` text,
	`decided_at` integer,
	`created_at` integer NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `approvals_by_tenant` ON `approvals` (`tenant_id`,`id`);--> statement-breakpoint
CREATE INDEX `approvals_by_state` ON `approvals` (`tenant_id`,`state`,`id`);--> statement-breakpoint
CREATE INDEX `approvals_by_sandbox` ON `approvals` (`tenant_id`,`sandbox_id`,`id`);--> statement-breakpoint
CREATE INDEX `approvals_by_hash` ON `approvals` (`hash`);--> statement-breakpoint
CREATE INDEX `approvals_by_expiry` ON `approvals` (`expires_at`);--> statement-breakpoint
CREATE INDEX `approvals_waiting` ON `approvals` (`tenant_id`,`expires_at`) WHERE state = 'pending';--> statement-breakpoint
CREATE UNIQUE INDEX `approvals_open` ON `approvals` (`hash`) WHERE state IN ('pending', 'approved');--> statement-breakpoint
CREATE TABLE `profiles` (
	`tenant_id` text NOT NULL,
	`name` text NOT NULL,
	`updated_at` integer NOT NULL,
	`definition` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `name`)
);
--> statement-breakpoint
CREATE TABLE `secrets` (
	`tenant_id` text NOT NULL,
	`name` text NOT NULL,
	`updated_at` integer NOT NULL,
	`sealed` text NOT NULL,
	`hosts` text,
	PRIMARY KEY(`tenant_id`, `name`)
);
--> statement-breakpoint
CREATE TABLE `tenant_settings` (
	`tenant_id` text PRIMARY KEY NOT NULL,
	`approval_ms` integer,
	`audit_retention_ms` integer,
	`webhook_url` text,
	`webhook_sealed` text
);
--> statement-breakpoint
CREATE TABLE `previews` (
	`id` text PRIMARY KEY NOT NULL,
	`sandbox_id` text NOT NULL,
	`port` integer NOT NULL,
	`public` integer NOT NULL,
	`hash` text NOT NULL,
	`token_id` text,
	`created_at` integer NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `previews_by_sandbox` ON `previews` (`sandbox_id`,`port`);--> statement-breakpoint
CREATE INDEX `previews_by_expiry` ON `previews` (`expires_at`);--> statement-breakpoint
CREATE TABLE `usage` (
	`tenant_id` text NOT NULL,
	`hour` integer NOT NULL,
	`actor` text NOT NULL,
	`profile` text NOT NULL,
	`labels` text NOT NULL,
	`cpu_ms` real NOT NULL,
	`memory_mb_seconds` real NOT NULL,
	`execs` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `hour`, `actor`, `profile`, `labels`)
);
--> statement-breakpoint
CREATE INDEX `usage_by_age` ON `usage` (`hour`);--> statement-breakpoint
ALTER TABLE `runners` ADD `usage_sequence` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `runners` ADD `draining` integer DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `runners` ADD `rotated_at` integer;--> statement-breakpoint
ALTER TABLE `runners` ADD `revoked_at` integer;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `rules` text DEFAULT '{"longestWaitMs":120000,"allowRoot":false,"locked":[]}' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `network` text DEFAULT '"off"' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `tier` text DEFAULT 'sandbox_edit' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `secrets` text DEFAULT '[]' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `created_by` text;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `e2b` text;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `pass_holders` text;--> statement-breakpoint
CREATE INDEX `sandboxes_by_name` ON `sandboxes` (`tenant_id`,`name`,`id`) WHERE name IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sandboxes_with_passes` ON `sandboxes` (`id`) WHERE pass_holders IS NOT NULL AND state NOT IN ('failed', 'deleted');--> statement-breakpoint
ALTER TABLE `snapshots` ADD `profile` text;--> statement-breakpoint
ALTER TABLE `tenants` ADD `max_execs` integer;--> statement-breakpoint
ALTER TABLE `tenants` ADD `max_cpu_seconds_per_day` real;--> statement-breakpoint
ALTER TABLE `tenants` ADD `max_snapshot_mb` integer;--> statement-breakpoint
ALTER TABLE `tenants` ADD `max_requests_per_second` integer;--> statement-breakpoint
ALTER TABLE `tenants` ADD `cpu_day` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `tenants` ADD `cpu_ms` real DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `tokens` ADD `profiles` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `sandbox_id` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `max_tier` text DEFAULT 'sandbox_edit' NOT NULL;--> statement-breakpoint
CREATE INDEX `execs_running` ON `execs` (`sandbox_id`) WHERE "end" IS NULL;