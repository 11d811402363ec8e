// Ways to all of a sandbox's ports that need no preview of each: a traffic pass, and E2B's public traffic.
import { eq } from "drizzle-orm";
import { SandplaneError } from "../../protocol/errors.ts";
import { refuseHostPorts } from "../../protocol/ports.ts";
import { type Bearer, tokenWithId } from "../access/credentials.ts";
import { Cache } from "../cache.ts";
import { database } from "../db/database.ts";
import { type E2bSettings, type SandboxRow, sandboxes } from "../db/schema.ts";
import type { Env } from "../env.ts";
import { isGated, requireOpenPorts, requireScope } from "../policy/policy.ts";

/** None of it changes once the sandbox has run. */
export interface Ports extends Pick<SandboxRow, "id" | "rules" | "isolation" | "tier" | "createdBy"> {
  e2b: Pick<E2bSettings, "publicPorts" | "hostMask"> | null;
}

const KEPT_MS = 60_000;
const known = new Cache<Ports>();

export async function portsOf(env: Env, id: string): Promise<Ports | undefined> {
  const cached = known.get(id);
  if (cached) return cached;
  const row = await database(env).select().from(sandboxes).where(eq(sandboxes.id, id)).get();
  if (!row) return undefined;
  const { rules, isolation, tier, createdBy } = row;
  const e2b = row.e2b && { publicPorts: row.e2b.publicPorts, hostMask: row.e2b.hostMask };
  const ports = { id, rules, isolation, tier, createdBy, e2b };
  if (row.startedAt !== null) known.set(id, ports, Date.now() + KEPT_MS);
  return ports;
}

/** It holds only where that token could have made a preview without approval. */
export function asVisitor(token: Bearer["token"], ports: Ports): Bearer {
  const bounds: Bearer["bounds"] = (principal) => {
    requireScope(principal, "exec");
    requireOpenPorts(ports.rules);
    refuseHostPorts(ports.isolation);
    if (isGated(principal, ports))
      throw new SandplaneError("forbidden", "this sandbox's ports need approval: ask for a preview of the port");
    return { scopes: [], sandboxId: ports.id };
  };
  return { token, bounds };
}

/** For a visitor whom no preview lets in. Undefined unless the sandbox was made through E2B's API. */
export function withoutPreview(ports: Ports | undefined): Bearer | undefined {
  if (!ports?.e2b || !ports.createdBy) return undefined;
  if (ports.e2b.publicPorts) return asVisitor(tokenWithId(ports.createdBy === "admin" ? null : ports.createdBy), ports);
  throw new SandplaneError(
    "forbidden",
    "this sandbox's ports are private: send its trafficAccessToken as the header E2B-Traffic-Access-Token, or create it with network.allowPublicTraffic set to true",
  );
}
