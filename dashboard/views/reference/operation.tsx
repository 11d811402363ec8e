import { type ReactNode, useContext, useEffect, useRef } from "react";
import { Badge, type Tone } from "../../ui/notes.tsx";
import { Copyable } from "../../ui/text.tsx";
import { QueryLink } from "../sandboxes/address.tsx";
import { curlOf } from "./curl.ts";
import type { Content, Operation } from "./document.ts";
import { Fields, Property, Prose, SchemasContext, typeOf } from "./schema.tsx";

const TONES: Record<string, Tone> = { POST: "good", PUT: "warn", PATCH: "warn", DELETE: "bad" };
const PLACES = { path: "Path", query: "Query", header: "Headers" };

function kindOf(content: Content = {}): string {
  const kinds = Object.entries(content).map(([type, { schema }]) =>
    type === "application/json" ? typeOf(schema) : type,
  );
  return kinds.join(", ") || "no body";
}

const fieldsOf = (content: Content = {}): ReactNode =>
  Object.entries(content).map(([type, { schema }]) => <Fields key={type} schema={schema} />);

function Explanation({ operation }: { operation: Operation }): ReactNode {
  const { description, parameters = [], requestBody, responses } = operation;
  const places = Object.entries(Object.groupBy(parameters, (parameter) => PLACES[parameter.in]));
  return (
    <div className="explanation">
      <p>
        <Prose>{description}</Prose>
      </p>
      <Copyable>{curlOf(operation, useContext(SchemasContext))}</Copyable>
      <div>
        {places.map(([place, list]) => (
          <section key={place}>
            <h3>{place}</h3>
            <ul className="properties">
              {list?.map(({ name, schema, description, required = false }) => (
                <Property key={name} name={name} schema={{ description, ...schema }} isRequired={required} />
              ))}
            </ul>
          </section>
        ))}
        {requestBody && (
          <section>
            <h3>
              Body <code className="muted">{kindOf(requestBody.content)}</code>
            </h3>
            {fieldsOf(requestBody.content)}
          </section>
        )}
        <section className="answers">
          <h3>Answers</h3>
          {Object.entries(responses).map(([status, { content }], at) => (
            <details key={status} open={at === 0 && !requestBody}>
              <summary>
                <Badge tone={status === "default" ? "bad" : "good"}>{status === "default" ? "error" : status}</Badge>{" "}
                <code>{kindOf(content)}</code>
              </summary>
              {fieldsOf(content)}
            </details>
          ))}
        </section>
      </div>
    </div>
  );
}

export function OperationRow({ operation, isOpen }: { operation: Operation; isOpen: boolean }): ReactNode {
  const { id, method, path, summary } = operation;
  const row = useRef<HTMLElement>(null);
  useEffect(() => {
    if (isOpen) row.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <article ref={row} className="operation" aria-label={`${method} ${path}`}>
      <QueryLink className="route" to={{ route: isOpen ? undefined : id }} aria-expanded={isOpen}>
        <Badge tone={TONES[method]}>{method}</Badge>
        <code>{path}</code>
        <span className="muted">
          <Prose>{summary}</Prose>
        </span>
      </QueryLink>
      {isOpen && <Explanation operation={operation} />}
    </article>
  );
}
