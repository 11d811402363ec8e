import { type Column, lt, type SQL } from "drizzle-orm";
import type { Page } from "../../protocol/api/common.ts";

export interface PageRequest {
  limit?: number | undefined;
  cursor?: string | undefined;
}

const DEFAULT_PAGE = 100;

/** For lists in falling order of id, which is newest first. */
export function pastCursor(id: Column, { cursor }: PageRequest): SQL | undefined {
  return cursor === undefined ? undefined : lt(id, cursor);
}

/** Asks for one row too many, to learn whether there is another page. */
export async function page<Row extends { id: string }, Item>(
  query: { limit(count: number): PromiseLike<Row[]> },
  { limit = DEFAULT_PAGE }: PageRequest,
  view: (row: Row) => Item,
  cursorOf: (row: Row) => string = (row) => row.id,
): Promise<Page<Item>> {
  const rows = await query.limit(limit + 1);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(view), nextCursor: last ? cursorOf(last) : null };
}
