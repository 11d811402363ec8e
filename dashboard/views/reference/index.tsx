import { type ReactNode, useEffect, useState } from "react";
import { messageOf } from "../../../protocol/errors.ts";
import { Empty, ErrorNote } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { QueryLink, useQueryValue } from "../sandboxes/address.tsx";
import { type Api, loadApi, type Operation } from "./document.ts";
import { OperationRow } from "./operation.tsx";
import { SchemasContext } from "./schema.tsx";
import "./reference.css";

function matches({ method, path, summary, description, group }: Operation, search: string): boolean {
  const text = [method, path, summary, description, group].join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

function Routes({ operations, schemas }: Api): ReactNode {
  const [search, setSearch] = useState("");
  const route = useQueryValue("route");
  const group = useQueryValue("group");
  const found = operations.filter((each) => (search ? matches(each, search) : !group || each.group === group));
  return (
    <SchemasContext value={schemas}>
      <input
        type="search"
        aria-label="Search routes"
        placeholder={`Search ${operations.length} routes by path, purpose or scope`}
        value={search}
        onChange={({ target }) => setSearch(target.value)}
      />
      {!search && (
        <nav className="row route-groups" aria-label="Groups">
          {[undefined, ...new Set(operations.map((each) => each.group))].map((name) => (
            <QueryLink key={name ?? ""} to={{ group: name, route: undefined }} aria-current={name === group}>
              {name ?? "all"}
            </QueryLink>
          ))}
        </nav>
      )}
      {found.length === 0 && <Empty title="No route matches">Try fewer words, or part of a path.</Empty>}
      {[...Map.groupBy(found, (each) => each.group)].map(([name, members]) => (
        <section key={name} className="route-group" aria-label={name}>
          <h2>{name}</h2>
          <div>
            {members.map((each) => (
              <OperationRow key={each.id} operation={each} isOpen={each.id === route} />
            ))}
          </div>
        </section>
      ))}
    </SchemasContext>
  );
}

/** It is also shown before signing in, so it uses nothing of a session. */
export function Reference(): ReactNode {
  const [api, setApi] = useState<Api>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    loadApi().then(setApi, (cause) => setError(new Error(`${messageOf(cause)}. Reload the page to try again.`)));
  }, []);
  return (
    <Page
      title="API reference"
      about="Send a token as a bearer. JSON is in camelCase, with durations in milliseconds and times in ISO 8601."
      actions={<a href="/openapi.json">openapi.json</a>}
    >
      <ErrorNote error={error} />
      {api ? <Routes {...api} /> : !error && <p className="muted loading">Loading…</p>}
    </Page>
  );
}
