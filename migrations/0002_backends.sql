CREATE TABLE `registries` (
	`tenant_id` text NOT NULL,
	`host` text NOT NULL,
	`username` text NOT NULL,
	`sealed` text NOT NULL,
	`updated_at` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `host`)
);
--> statement-breakpoint
ALTER TABLE `runners` ADD `offers` text;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `setup` text DEFAULT '{"readOnlyRoot":true,"readOnlyWorkspace":false,"allowRoot":false,"mounts":[]}' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `demands` text DEFAULT '{}' NOT NULL;--> statement-breakpoint
ALTER TABLE `sandboxes` ADD `fallback_reason` text;--> statement-breakpoint
ALTER TABLE `snapshots` ADD `image` text DEFAULT 'system' NOT NULL;