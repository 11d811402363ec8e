import type { Page } from "../../protocol/api/common.ts";
import type { CallOptions, Http, Query } from "./http.ts";

export interface ListOptions extends CallOptions {
  pageSize?: number | undefined;
}

/** A list that fetches its pages as they are needed. */
export class Listing<Item> implements AsyncIterable<Item> {
  /** One page: the first, or the one that an earlier page's `nextCursor` names. */
  readonly page: (cursor?: string) => Promise<Page<Item>>;

  constructor(page: (cursor?: string) => Promise<Page<Item>>) {
    this.page = page;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    let cursor: string | undefined;
    do {
      const { items, nextCursor } = await this.page(cursor);
      yield* items;
      cursor = nextCursor ?? undefined;
    } while (cursor);
  }

  async all(): Promise<Item[]> {
    const items: Item[] = [];
    for await (const item of this) items.push(item);
    return items;
  }

  async first(): Promise<Item | undefined> {
    for await (const item of this) return item;
    return undefined;
  }

  map<Other>(convert: (item: Item) => Other): Listing<Other> {
    return new Listing(async (cursor) => {
      const { items, nextCursor } = await this.page(cursor);
      return { items: items.map(convert), nextCursor };
    });
  }
}

export function list<Item>(http: Http, path: string, options: ListOptions & object): Listing<Item> {
  const { signal, pageSize, ...filter } = options;
  return new Listing((cursor) =>
    http.call({ method: "GET", path, query: { ...(filter as Query), limit: pageSize, cursor }, signal }),
  );
}
