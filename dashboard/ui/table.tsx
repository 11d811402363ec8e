import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Listing } from "../../client/sdk/index.ts";
import { ErrorNote } from "./notes.tsx";

/** By heading. The one with no heading holds a row's buttons. */
export type Columns<Item> = Record<string, (item: Item) => ReactNode>;

interface TableProps<Item> {
  label: string;
  columns: Columns<Item>;
  keyOf(item: Item): string;
}

export function Table<Item>({ label, columns, keyOf, items }: TableProps<Item> & { items: Item[] }): ReactNode {
  const cells = Object.entries(columns);
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {cells.map(([heading]) => (
              <th key={heading}>{heading || <span className="for-readers">Actions</span>}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {cells.map(([heading, show]) => (
                <td key={heading} data-heading={heading}>
                  {show(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedProps<Item> extends TableProps<Item> {
  /** Starts with the kind of thing, such as "sandboxes", and holds every filter. */
  queryKey: unknown[];
  listing: Listing<Item>;
  empty: ReactNode;
}

function Pages<Item>({ queryKey, listing, empty, ...table }: PagedProps<Item>): ReactNode {
  const [cursors, setCursors] = useState<string[]>([]);
  const cursor = cursors.at(-1);
  const { data, error } = useQuery({
    queryKey: [...queryKey, cursor],
    queryFn: () => listing.page(cursor),
    placeholderData: keepPreviousData,
  });
  if (!data) return error ? <ErrorNote error={error} /> : <p className="muted loading">Loading…</p>;
  const { items, nextCursor } = data;
  return (
    <>
      <ErrorNote error={error} />
      {items.length === 0 && !cursor && !nextCursor ? empty : <Table {...table} items={items} />}
      {(cursor || nextCursor) && (
        <div className="row end">
          <button type="button" disabled={!cursor} onClick={() => setCursors(cursors.slice(0, -1))}>
            Previous
          </button>
          <button type="button" disabled={!nextCursor} onClick={() => setCursors([...cursors, nextCursor ?? ""])}>
            Next
          </button>
        </div>
      )}
    </>
  );
}

/** One page at a time, so that a long list costs no more than a short one. A new filter starts from the first. */
export function PagedTable<Item>(props: PagedProps<Item>): ReactNode {
  return <Pages key={JSON.stringify(props.queryKey)} {...props} />;
}
