/** As much of OpenAPI 3.1 as the control plane's own document uses. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  enum?: unknown[];
  const?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  maxItems?: number;
}

export type Schemas = Record<string, Schema>;
export type Content = Record<string, { schema: Schema }>;

export interface Parameter {
  name: string;
  in: "path" | "query" | "header";
  required?: boolean;
  description?: string;
  schema: Schema;
}

interface Described {
  summary: string;
  description: string;
  parameters?: Parameter[];
  requestBody?: { content: Content };
  responses: Record<string, { description: string; content?: Content }>;
}

export interface Operation extends Described {
  id: string;
  method: string;
  path: string;
  group: string;
}

export interface Api {
  operations: Operation[];
  schemas: Schemas;
}

/** What is beneath a sandbox and large enough for a group of its own. */
const PARTS: Record<string, string> = {
  ...{ execs: "execs", files: "files", runs: "code", contexts: "code" },
  ...{ previews: "previews", ports: "previews", snapshots: "snapshots" },
};
const FIRST = ["sandboxes", "execs", "files", "code", "previews", "snapshots"];

function groupOf(path: string): string {
  const [kind = "", , part = ""] = path.replace(/^(\/v1)?\//, "").split("/");
  return (kind === "sandboxes" && PARTS[part]) || kind;
}

const rankOf = ({ group }: Operation): number => (FIRST.includes(group) ? FIRST.indexOf(group) : FIRST.length);

export async function loadApi(): Promise<Api> {
  const response = await fetch("/openapi.json");
  if (!response.ok) throw new Error(`/openapi.json answered HTTP ${response.status}`);
  const document: { paths: Record<string, Record<string, Described>>; components: { schemas: Schemas } } =
    await response.json();
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, described]) => {
      const id = `${method}${path}`.replaceAll(/[{}]/g, "").replaceAll("/", "-");
      return { ...described, id, path, method: method.toUpperCase(), group: groupOf(path) };
    }),
  );
  operations.sort((a, b) => rankOf(a) - rankOf(b) || a.group.localeCompare(b.group));
  return { operations, schemas: document.components.schemas };
}

export const nameOf = ({ $ref }: Schema): string | undefined => $ref?.split("/").at(-1);

/** Follows a reference, and joins the parts of an `allOf`. */
export function resolve(schema: Schema, schemas: Schemas): Schema {
  const { $ref, allOf = [], ...own } = schema;
  const named = schemas[nameOf(schema) ?? ""];
  const parts = [...(named ? [named] : []), ...allOf].map((part) => resolve(part, schemas));
  if (parts.length === 0) return own;
  parts.push(own);
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  return Object.assign({}, ...parts, { properties, required: parts.flatMap((part) => part.required ?? []) });
}
