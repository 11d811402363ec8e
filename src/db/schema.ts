import { sql } from "drizzle-orm";
import { index, integer, primaryKey, real, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import type { Scope } from "../../protocol/api/access.ts";
import type { Labels } from "../../protocol/api/common.ts";
import type { ExecEnd } from "../../protocol/api/execs.ts";
import type { Network } from "../../protocol/api/network.ts";
import type { Offers } from "../../protocol/api/runners.ts";
import type { Enforcement, Enforcer, Isolation, OnTtl, SandboxState, Tier } from "../../protocol/api/sandboxes.ts";
import type { Artifact } from "../../protocol/api/sources.ts";
import type { Setup } from "../../protocol/link.ts";
import type { Rules } from "../policy/policy.ts";

/** A tenant's quota or a runner's capacity. Triggers on `sandboxes` keep the totals. Cpus are whole thousandths. */
const allowance = {
  maxSandboxes: integer("max_sandboxes").notNull().default(0),
  maxMillicpus: integer("max_millicpus").notNull().default(0),
  maxMemoryMb: integer("max_memory_mb").notNull().default(0),
  usedSandboxes: integer("used_sandboxes").notNull().default(0),
  usedMillicpus: integer("used_millicpus").notNull().default(0),
  usedMemoryMb: integer("used_memory_mb").notNull().default(0),
};

export const tenants = sqliteTable("tenants", {
  id: text("id").primaryKey(),
  name: text("name").notNull().unique(),
  ...allowance,
  createdAt: integer("created_at").notNull(),
  execs: integer("max_execs"),
  cpuSecondsPerDay: real("max_cpu_seconds_per_day"),
  snapshotMb: integer("max_snapshot_mb"),
  requestsPerSecond: integer("max_requests_per_second"),
  /** The start of the UTC day in which it used `cpuMs`. */
  cpuDay: integer("cpu_day").notNull().default(0),
  cpuMs: real("cpu_ms").notNull().default(0),
});

export const tokens = sqliteTable(
  "tokens",
  {
    id: text("id").primaryKey(),
    hash: text("hash").notNull().unique(),
    tenantId: text("tenant_id").notNull(),
    parentId: text("parent_id"),
    name: text("name").notNull(),
    scopes: text("scopes", { mode: "json" }).$type<Scope[]>().notNull(),
    createdAt: integer("created_at").notNull(),
    expiresAt: integer("expires_at"),
    revokedAt: integer("revoked_at"),
    profiles: text("profiles", { mode: "json" }).$type<string[]>(),
    sandboxId: text("sandbox_id"),
    maxTier: text("max_tier").$type<Tier>().notNull().default("sandbox_edit"),
  },
  (table) => [index("tokens_by_tenant").on(table.tenantId, table.id), index("tokens_by_parent").on(table.parentId)],
);

export const runners = sqliteTable("runners", {
  id: text("id").primaryKey(),
  name: text("name").notNull(),
  /** Null for a shared runner. */
  tenantId: text("tenant_id"),
  labels: text("labels", { mode: "json" }).$type<Labels>().notNull(),
  state: text("state").$type<"pending" | "online" | "offline" | "revoked" | "removed">().notNull(),
  joinHash: text("join_hash").notNull().unique(),
  credentialHash: text("credential_hash").unique(),
  isolation: text("isolation").$type<Isolation>(),
  enforcement: text("enforcement", { mode: "json" }).$type<Enforcement>(),
  ...allowance,
  createdAt: integer("created_at").notNull(),
  connectedAt: integer("connected_at"),
  /** Until then, an offline runner is taken to be reconnecting. */
  expectedUntil: integer("expected_until"),
  offers: text("offers", { mode: "json" }).$type<Offers>(),
  /** That of the last batch of usage that was counted. */
  usageSequence: integer("usage_sequence").notNull().default(0),
  draining: integer("draining", { mode: "boolean" }).notNull().default(false),
  rotatedAt: integer("rotated_at"),
  /** Its last revocation, which also issued its join token. It only ever rises. */
  revokedAt: integer("revoked_at"),
});

/** What a sandbox was filled from. A seed is kept as a hash, and an artifact without its URL, for they can be secret. */
export interface Origin {
  /** Set where its runner may have to pull the image first. */
  pulls?: true | undefined;
  forkOf?: string | undefined;
  snapshot?: string | undefined;
  seed?: string | undefined;
  artifacts?: Array<Omit<Artifact, "url">> | undefined;
}

/** What its create asked of a runner. */
export interface Demands {
  image?: string | undefined;
  isolation?: Isolation[] | undefined;
  architecture?: "amd64" | "arm64" | undefined;
  minEnforcement?: Enforcer | undefined;
  boundSecrets?: boolean | undefined;
}

/** What E2B's API keeps of a sandbox beyond our own settings. */
export interface E2bSettings {
  template: string;
  metadata: Record<string, string>;
  timeoutMs: number;
  autoResume: boolean;
  /** Whether a pause at its timeout loses its processes. */
  coldAutoPause: boolean;
  /** Set while it is paused by request. */
  paused?: { at: number; memory: boolean } | null | undefined;
  /** Its network rule, as it was asked for. */
  egress: {
    allowOut?: string[] | null | undefined;
    denyOut?: string[] | null | undefined;
    allow_internet_access?: boolean | null | undefined;
  };
  /** Whether anyone may reach its ports. */
  publicPorts: boolean;
  /** The Host header that its apps see. */
  hostMask?: string | undefined;
}

export const sandboxes = sqliteTable(
  "sandboxes",
  {
    id: text("id").primaryKey(),
    tenantId: text("tenant_id").notNull(),
    runnerId: text("runner_id").notNull(),
    /** Runners that it has moved on from, before its first run. They may hold an empty copy. */
    passedOver: text("passed_over", { mode: "json" }).$type<string[]>().notNull(),
    name: text("name"),
    idempotencyKey: text("idempotency_key"),
    requestHash: text("request_hash"),
    state: text("state").$type<SandboxState>().notNull(),
    reason: text("reason"),
    generation: integer("generation").notNull(),
    profile: text("profile").notNull(),
    image: text("image").notNull(),
    isolation: text("isolation").$type<Isolation>().notNull(),
    enforcement: text("enforcement", { mode: "json" }).$type<Enforcement>().notNull(),
    millicpus: integer("millicpus").notNull(),
    memoryMb: integer("memory_mb").notNull(),
    pids: integer("pids").notNull(),
    diskMb: integer("disk_mb").notNull(),
    origin: text("origin", { mode: "json" }).$type<Origin>().notNull(),
    env: text("env", { mode: "json" }).$type<Record<string, string>>().notNull(),
    labels: text("labels", { mode: "json" }).$type<Labels>().notNull(),
    runnerLabels: text("runner_labels", { mode: "json" }).$type<Labels>().notNull(),
    idleMs: integer("idle_ms").notNull(),
    ttlMs: integer("ttl_ms"),
    onTtl: text("on_ttl").$type<OnTtl>().notNull(),
    createdAt: integer("created_at").notNull(),
    expiresAt: integer("expires_at"),
    /** When a start that is under way is given up. */
    startBy: integer("start_by").notNull(),
    /** The state that it then falls back to. */
    fallback: text("fallback").$type<"failed" | "stopped" | "paused">().notNull(),
    /** Null if it has never run, and so holds no files. */
    startedAt: integer("started_at"),
    /** When its runner confirmed that nothing is left of it. */
    purgedAt: integer("purged_at"),
    setup: text("setup", { mode: "json" })
      .$type<Omit<Setup, "isolation" | "image">>()
      .notNull()
      .default({ readOnlyRoot: true, readOnlyWorkspace: false, allowRoot: false, mounts: [] }),
    demands: text("demands", { mode: "json" }).$type<Demands>().notNull().default({}),
    fallbackReason: text("fallback_reason"),
    rules: text("rules", { mode: "json" })
      .$type<Rules>()
      .notNull()
      .default({ longestWaitMs: 120_000, allowRoot: false, locked: [] }),
    network: text("network", { mode: "json" }).$type<Network>().notNull().default(sql`'"off"'`),
    tier: text("tier").$type<Tier>().notNull().default("sandbox_edit"),
    secrets: text("secrets", { mode: "json" }).$type<string[]>().notNull().default([]),
    /** A token's id, or `admin`. */
    createdBy: text("created_by"),
    e2b: text("e2b", { mode: "json" }).$type<E2bSettings>(),
    /** The actors that were given passes for it. */
    passHolders: text("pass_holders", { mode: "json" }).$type<string[]>(),
  },
  (table) => [
    index("sandboxes_by_tenant").on(table.tenantId, table.id).where(sql`state != 'deleted'`),
    index("sandboxes_by_state").on(table.tenantId, table.state, table.id),
    index("sandboxes_by_name").on(table.tenantId, table.name, table.id).where(sql`name IS NOT NULL`),
    index("sandboxes_by_runner").on(table.runnerId, table.state).where(sql`purged_at IS NULL`),
    index("sandboxes_starting").on(table.startBy).where(sql`state = 'starting'`),
    index("sandboxes_expiring").on(table.expiresAt).where(sql`state != 'deleted' AND expires_at IS NOT NULL`),
    index("sandboxes_purged").on(table.purgedAt).where(sql`purged_at IS NOT NULL`),
    index("sandboxes_with_passes")
      .on(table.id)
      .where(sql`pass_holders IS NOT NULL AND state NOT IN ('failed', 'deleted')`),
    uniqueIndex("sandboxes_live_name")
      .on(table.tenantId, table.name)
      .where(sql`name IS NOT NULL AND state NOT IN ('failed', 'deleted')`),
    uniqueIndex("sandboxes_key").on(table.tenantId, table.idempotencyKey).where(sql`idempotency_key IS NOT NULL`),
  ],
);

export const execs = sqliteTable(
  "execs",
  {
    sandboxId: text("sandbox_id").notNull(),
    id: text("id").notNull(),
    command: text("command").notNull(),
    startedAt: integer("started_at").notNull(),
    durationMs: real("duration_ms"),
    end: text("end", { mode: "json" }).$type<ExecEnd>(),
    stdoutBytes: integer("stdout_bytes").notNull(),
    stderrBytes: integer("stderr_bytes").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.sandboxId, table.id] }),
    index("execs_by_sandbox").on(table.sandboxId, table.startedAt, table.id),
    index("execs_by_age").on(table.startedAt),
    index("execs_running").on(table.sandboxId).where(sql`"end" IS NULL`),
  ],
);

export const snapshots = sqliteTable(
  "snapshots",
  {
    id: text("id").primaryKey(),
    tenantId: text("tenant_id").notNull(),
    sandboxId: text("sandbox_id").notNull(),
    runnerId: text("runner_id").notNull(),
    name: text("name"),
    idempotencyKey: text("idempotency_key"),
    state: text("state").$type<"creating" | "ready" | "refused" | "removing">().notNull(),
    format: integer("format").notNull(),
    bytes: integer("bytes").notNull(),
    sha256: text("sha256").notNull(),
    diskMb: integer("disk_mb").notNull(),
    createdAt: integer("created_at").notNull(),
    image: text("image").notNull().default("system"),
    /** That of its sandbox. Null if it is older than this column, and then no token with `profiles` sees it. */
    profile: text("profile"),
  },
  (table) => [
    index("snapshots_by_tenant").on(table.tenantId, table.id),
    uniqueIndex("snapshots_key").on(table.sandboxId, table.idempotencyKey),
    index("snapshots_unfinished").on(table.createdAt).where(sql`state != 'ready'`),
  ],
);

/** A tenant's logins for image registries. */
export const registries = sqliteTable(
  "registries",
  {
    tenantId: text("tenant_id").notNull(),
    id: text("host").notNull(),
    username: text("username").notNull(),
    sealed: text("sealed").notNull(),
    updatedAt: integer("updated_at").notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenantId, table.id] })],
);

export type SnapshotRow = typeof snapshots.$inferSelect;
export type TenantRow = typeof tenants.$inferSelect;
export type TokenRow = typeof tokens.$inferSelect;
export type RunnerRow = typeof runners.$inferSelect;
export type SandboxRow = typeof sandboxes.$inferSelect;
