import { and, asc, desc, gt, gte, inArray, not, type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { type Page, PageQuery } from "../../../../protocol/api/common.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import type { Caller } from "../../../access/caller.ts";
import { sandboxes } from "../../../db/schema.ts";
import { page, pastCursor } from "../../../http/paging.ts";
import { applyDeadlines, LIVE, NOT_DELETED } from "../../../sandboxes/deadlines.ts";
import { visibleTo } from "../../../sandboxes/lookup.ts";
import { commaList } from "./requests.ts";
import { PAUSED, viewListed } from "./view.ts";

export const Paging = z.strictObject({ limit: PageQuery.shape.limit, nextToken: PageQuery.shape.cursor });

export const ListQuery = Paging.extend({
  metadata: z.string(),
  state: commaList(z.enum(["running", "paused"]), 2),
  order: z.enum(["asc", "desc"]),
  startedAfter: z.iso.datetime({ offset: true }),
  template: z.string(),
}).partial();

export function answerPage({ items, nextCursor }: Page<unknown>): Response {
  return Response.json(items, { headers: nextCursor ? { "x-next-token": nextCursor } : {} });
}

/** The SDKs encode each key and value, and then encode them again as a query. */
function pairsOf(filter: string): Record<string, string> {
  try {
    return Object.fromEntries([...new URLSearchParams(filter)].map((pair) => pair.map(decodeURIComponent)));
  } catch {
    throw new SandplaneError("invalid", "metadata: its keys and values must be percent-encoded", { field: "metadata" });
  }
}

function hasMetadata(filter: string): SQL {
  return sql`NOT EXISTS (SELECT key, value FROM json_each(${JSON.stringify(pairsOf(filter))})
    EXCEPT SELECT key, value FROM json_each(coalesce(${sandboxes.e2b} -> 'metadata', ${sandboxes.labels})))`;
}

export async function list(caller: Caller, query: z.infer<typeof ListQuery>): Promise<Response> {
  const { metadata, state = [], startedAfter, template, limit, nextToken: cursor } = query;
  const rising = query.order === "asc";
  const paused = inArray(sandboxes.state, PAUSED);
  await applyDeadlines(caller.db);
  const where = and(
    visibleTo(caller),
    NOT_DELETED,
    LIVE,
    new Set(state).size === 1 ? (state[0] === "paused" ? paused : not(paused)) : undefined,
    metadata ? hasMetadata(metadata) : undefined,
    startedAfter ? gte(sandboxes.createdAt, Date.parse(startedAfter)) : undefined,
    template ? sql`coalesce(${sandboxes.e2b} ->> 'template', ${sandboxes.image}) = ${template}` : undefined,
    rising && cursor ? gt(sandboxes.id, cursor) : pastCursor(sandboxes.id, { cursor }),
  );
  const rows = caller.db
    .select()
    .from(sandboxes)
    .where(where)
    .orderBy((rising ? asc : desc)(sandboxes.id));
  return answerPage(await page(rows, { limit }, viewListed));
}
