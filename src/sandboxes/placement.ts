import { and, eq, gt, inArray, or, type SQL, sql } from "drizzle-orm";
import type { Network } from "../../protocol/api/network.ts";
import { Enforcer, Isolation, type Mount } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { neededFeatures, networkFeature } from "../../protocol/features.ts";
import { roomFor } from "../db/allowance.ts";
import type { Database } from "../db/database.ts";
import { runners } from "../db/schema.ts";
import { usableBy } from "../runners/runners.ts";
import type { Unplaced } from "./admission.ts";

const FEATURES = {
  root: "can allow root, as this profile does",
  writableRoot: "can make the root filesystem writable",
  readOnlyWorkspace: "can make the workspace read-only",
  mounts: "can mount the host's files",
  offline: 'can keep the network off: on the host backend, ask for network "on"',
  network: "can give a sandbox a network",
  networkRules: "can enforce an allow list, or bind a secret to hosts",
};

const offered = (key: string): SQL => sql`${runners.offers} ->> ${sql.raw(`'${key}'`)}`;

function offersAny(list: string, where: SQL): SQL {
  return sql`EXISTS (SELECT 1 FROM json_each(${offered(list)}) WHERE ${where})`;
}

/** `matchesImage`, without GLOB, whose patterns D1 limits to 50 bytes. */
function hasImage(image: string): SQL {
  const prefix = sql`substr(value, 1, length(value) - 1)`;
  return offersAny("images", sql`value = ${image} OR (substr(value, -1) = '*' AND instr(${image}, ${prefix}) = 1)`);
}

function grantsAll(tenantId: string, mounts: Mount[]): SQL {
  const covers = sql`value ->> 'tenantId' = ${tenantId} AND (value ->> 'mode' = 'rw' OR wanted.mode = 'ro')
    AND instr(wanted.path || '/', rtrim(value ->> 'path', '/') || '/') = 1`;
  return sql`NOT EXISTS (
    SELECT 1 FROM (SELECT value ->> 'path' AS path, value ->> 'mode' AS mode FROM json_each(${JSON.stringify(mounts)})) AS wanted
    WHERE NOT ${offersAny("mountRoots", covers)})`;
}

export function weakerThan(least: Enforcer): Enforcer[] {
  return Enforcer.options.slice(Enforcer.options.indexOf(least) + 1);
}

function enforcesAtLeast(least: Enforcer): SQL {
  const weaker = weakerThan(least);
  return sql`NOT EXISTS (SELECT 1 FROM json_each(${runners.enforcement}) WHERE key != 'diskMb' AND ${inArray(sql`value`, weaker)})`;
}

/** What the chosen runner fills in of a sandbox's row. */
export function placedColumns({
  demands,
  tier,
}: Unplaced): Record<"runnerId" | "isolation" | "enforcement" | "image" | "fallbackReason" | "tier", SQL> {
  return {
    runnerId: sql`${runners.id}`,
    isolation: sql`${runners.isolation}`,
    enforcement: sql`${runners.enforcement}`,
    image: sql`coalesce(${demands.image ?? null}, ${offered("defaultImage")})`,
    // Nothing contains an exec on the host, so there each needs approval.
    tier: sql`iif(${runners.isolation} = 'host' AND ${tier} != 'full_access', 'read_only', ${tier})`,
    fallbackReason: offered("fallbackReason"),
  };
}

/** `field` is the part of a create that asks for it, where changing that alone may help. */
type Need = [unmet: string, need: SQL | undefined, field?: string | undefined];

/** What a runner must be, in the order in which `no_runner` explains it. */
export function runnerNeeds(row: Unplaced): Need[] {
  const { tenantId, origin, setup, millicpus } = row;
  const { isolation, architecture, image, minEnforcement = "watchdog" } = row.demands;
  const reconnecting = and(eq(runners.state, "offline"), gt(runners.expectedUntil, Date.now()));
  const { sandboxes, cpus, memoryMb } = roomFor(runners, { sandboxes: 1, millicpus, memoryMb: row.memoryMb });
  return [
    [
      "no runner is online: add one with `sandplane runners create`",
      and(usableBy(tenantId), sql`${runners.offers} IS NOT NULL`, or(eq(runners.state, "online"), reconnecting)),
    ],
    [
      "the runner of the fork's source is not online",
      origin.forkOf
        ? sql`${runners.id} = (SELECT runner_id FROM sandboxes AS source WHERE source.id = ${origin.forkOf})`
        : undefined,
    ],
    [
      "the runner of the fork's source is draining, and a fork cannot leave it: take a snapshot and create from that",
      origin.forkOf ? eq(runners.draining, false) : undefined,
    ],
    [
      "no online runner has the runnerLabels",
      sql`NOT EXISTS (
      SELECT key, value FROM json_each(${JSON.stringify(row.runnerLabels)}) EXCEPT SELECT key, value FROM json_each(${runners.labels}))`,
    ],
    [
      isolation
        ? `no matching runner has the isolation ${isolation.join(" or ")}`
        : 'no matching runner isolates its sandboxes: to run without isolation, ask for isolation "host"',
      inArray(runners.isolation, isolation ?? Isolation.exclude(["host"]).options),
    ],
    [
      `no matching runner has the architecture ${architecture}`,
      architecture && sql`${offered("architecture")} = ${architecture}`,
    ],
    [`no matching runner meets minEnforcement ${minEnforcement}`, enforcesAtLeast(minEnforcement)],
    [`no matching runner has, or may pull, the image ${image}`, image ? hasImage(image) : undefined, "image"],
    ...[
      ...neededFeatures(setup),
      networkFeature(row.network),
      ...(row.demands.boundSecrets ? (["networkRules"] as const) : []),
    ].map(
      (feature): Need => [
        `no matching runner ${FEATURES[feature]}`,
        offersAny("features", sql`value = ${feature}`),
        feature === "root" ? "profile" : undefined,
      ],
    ),
    [
      "no matching runner grants this tenant all of the mounts: its operator lists them in mounts.roots",
      setup.mounts.length > 0 ? grantsAll(tenantId, setup.mounts) : undefined,
    ],
    ["every matching runner is draining: undrain one, or add another", eq(runners.draining, false)],
    ["no matching runner has room for another sandbox", sandboxes],
    ["no matching runner has enough free cpus", cpus],
    ["no matching runner has enough free memoryMb", memoryMb],
  ];
}

export function fitsRunner(row: Unplaced): SQL | undefined {
  return and(...runnerNeeds(row).map(([, need]) => need));
}

/** Online before reconnecting, isolating before not, the tenant's own before shared, and then the emptiest. */
export const BEST_FIRST = sql`${runners.state} != 'online', ${runners.isolation} = 'host',
  ${runners.isolation} = 'e2b', ${runners.tenantId} IS NULL,
  max(1.0 * ${runners.usedMemoryMb} / ${runners.maxMemoryMb}, 1.0 * ${runners.usedMillicpus} / ${runners.maxMillicpus})`;

export async function requireNetwork(db: Database, runnerId: string, network: Network): Promise<void> {
  const feature = networkFeature(network);
  if (await db.$count(runners, and(eq(runners.id, runnerId), offersAny("features", sql`value = ${feature}`)))) return;
  throw new SandplaneError("conflict", "network: the sandbox's runner cannot enforce that", { field: "network" });
}
