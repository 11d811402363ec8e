import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import type { Sandbox, SandboxState } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { textOf } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { Empty } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Copyable, Text } from "../../ui/text.tsx";
import { QueryLink, setQuery, useQueryValue } from "./address.tsx";
import { CreateSandbox } from "./create.tsx";
import { Labels, STATES, State, showSize } from "./parts.tsx";
import "./sandboxes.css";

const FILTERS = ["state", "name", "label"];

const COLUMNS: Columns<Sandbox> = {
  Name: ({ id, name }) => (
    <Link href={`/sandboxes/${id}`} className="lead">
      {name === null ? <code>{id}</code> : <Text>{name}</Text>}
    </Link>
  ),
  State: ({ state }) => <State state={state} />,
  Image: ({ image }) => <Text>{image}</Text>,
  Size: (sandbox) => <span className="whole">{showSize(sandbox)}</span>,
  Labels: ({ labels }) => <Labels labels={labels} />,
  Created: ({ createdAt }) => <When at={createdAt} />,
};

function applyFilters(element: HTMLFormElement | null): void {
  const form = new FormData(element ?? undefined);
  setQuery(Object.fromEntries(FILTERS.map((name) => [name, textOf(form, name)])));
}

const NO_MATCH = (
  <Empty title="No sandbox matches">
    <p>A name must match in full, and a label is KEY or KEY=VALUE.</p>
    <QueryLink to={Object.fromEntries(FILTERS.map((name) => [name, undefined]))}>Clear the filters</QueryLink>
  </Empty>
);

const NONE = (
  <Empty title="No sandboxes yet">
    <p>A sandbox is an isolated place to run commands and keep files. Choose Create sandbox, or run:</p>
    <Copyable>sandplane create --name demo</Copyable>
  </Empty>
);

export function Sandboxes(): ReactNode {
  const { plane, can } = useSession();
  const state = useQueryValue("state") as SandboxState | undefined;
  const name = useQueryValue("name");
  const label = useQueryValue("label");
  return (
    <Page title="Sandboxes" about="Newest first." actions={can("sandboxes") && <CreateSandbox />}>
      <form
        className="row sandbox-filters"
        aria-label="Filters"
        onSubmit={(event) => {
          event.preventDefault();
          applyFilters(event.currentTarget);
        }}
      >
        <select
          name="state"
          aria-label="State"
          value={state ?? ""}
          onChange={({ target }) => applyFilters(target.form)}
        >
          <option value="">Any state</option>
          {Object.keys(STATES).map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <Filter name="name" hint="Exact name" value={name} />
        <Filter name="label" hint="Label: key=value" value={label} />
        <button type="submit">Filter</button>
      </form>
      <PagedTable
        label="Sandboxes"
        queryKey={["sandboxes", "list", state, name, label]}
        listing={plane.sandboxes.list({ state, name, label, pageSize: 50 }).map(({ info }) => info)}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={state || name || label ? NO_MATCH : NONE}
      />
    </Page>
  );
}

function Filter({ name, hint, value = "" }: { name: string; hint: string; value: string | undefined }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  // Follows Back and Forward. A new key would do that too, but would drop the focus.
  useEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  return <input ref={input} type="search" name={name} aria-label={hint} placeholder={hint} autoCapitalize="off" />;
}
