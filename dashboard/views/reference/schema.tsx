import { createContext, type ReactNode, useContext, useState } from "react";
import { nameOf, resolve, type Schema, type Schemas } from "./document.ts";

export const SchemasContext = createContext<Schemas>({});

/** A description, in which backticks mark code. */
export function Prose({ children }: { children: string }): ReactNode {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts have no other identity
  return children.split("`").map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part));
}

const choicesOf = (schema: Schema): Schema[] | undefined => schema.anyOf ?? schema.oneOf;
const valuesOf = ({ additionalProperties: values, properties }: Schema): Schema | undefined =>
  typeof values === "object" && Object.keys(properties ?? {}).length === 0 ? values : undefined;

export function typeOf(schema: Schema): string {
  const name = nameOf(schema) ?? (schema.allOf?.[0] && typeOf(schema.allOf[0]));
  if (name) return name;
  const fixed = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  const choices = fixed?.map((value) => JSON.stringify(value)) ?? choicesOf(schema)?.map(typeOf);
  if (choices) return [...new Set(choices)].join(" | ");
  const values = valuesOf(schema);
  const words: Record<string, string | undefined> = {
    array: schema.items && `list of ${typeOf(schema.items)}`,
    object: values && `map of ${typeOf(values)}`,
    string: { binary: "bytes", "date-time": "time" }[schema.format ?? ""],
  };
  return [schema.type ?? "any"]
    .flat()
    .map((type) => words[type] ?? type)
    .join(" | ");
}

function boundsOf({ minimum, maximum, maxLength, maxItems }: Schema): string {
  const figure = (value: number | undefined, words: string): string[] =>
    value === undefined || Math.abs(value) === Number.MAX_SAFE_INTEGER
      ? []
      : [words.replace("#", value.toLocaleString("en"))];
  return [
    figure(minimum, "from #"),
    figure(maximum, "up to #"),
    figure(maxLength, "up to # characters"),
    figure(maxItems, "up to # items"),
  ]
    .flat()
    .map((words, at) => (at === 0 ? `· ${words}` : words))
    .join(" ");
}

/** The kinds of object that a value can be or hold. */
function shapesOf(given: Schema, schemas: Schemas): Schema[] {
  const schema = resolve(given, schemas);
  if (Object.keys(schema.properties ?? {}).length > 0) return [schema];
  const inner = choicesOf(schema) ?? [schema.items ?? valuesOf(schema) ?? []].flat();
  return inner.flatMap((each) => shapesOf(each, schemas));
}

export function Property({
  name,
  schema,
  isRequired,
}: {
  name: string;
  schema: Schema;
  isRequired: boolean;
}): ReactNode {
  const schemas = useContext(SchemasContext);
  const [isOpen, setOpen] = useState(false);
  const resolved = resolve(schema, schemas);
  return (
    <li>
      <div>
        <code className="name">{name}</code> {isRequired && <small className="required">required</small>}
      </div>
      <div>
        <code className="muted">{typeOf(schema)}</code> <small className="muted">{boundsOf(resolved)}</small>
        {resolved.description && (
          <p>
            <Prose>{resolved.description}</Prose>
          </p>
        )}
        {shapesOf(schema, schemas).length > 0 && (
          <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
            <summary>Fields</summary>
            {isOpen && <Fields schema={schema} />}
          </details>
        )}
      </div>
    </li>
  );
}

export function Fields({ schema }: { schema: Schema }): ReactNode {
  return shapesOf(schema, useContext(SchemasContext)).map(({ properties = {}, required = [] }) => (
    <ul key={JSON.stringify(properties)} className="properties">
      {Object.entries(properties).map(([name, each]) => (
        <Property key={name} name={name} schema={each} isRequired={required.includes(name)} />
      ))}
    </ul>
  ));
}
