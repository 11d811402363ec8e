import { shellQuote } from "../../../protocol/shell.ts";
import { nameOf, type Operation, resolve, type Schema, type Schemas } from "./document.ts";

/** For bodies whose required fields alone would be refused, or would teach nothing. */
const BODIES: Record<string, object> = {
  CreateSandbox: { name: "demo" },
  CreateExec: { command: "echo hello" },
  CreatePreview: { port: 3000 },
  PatchSandbox: { labels: { team: "web" } },
  TerminalSize: { cols: 120, rows: 40 },
};

function exampleOf(given: Schema, schemas: Schemas, name = "value"): unknown {
  const known = BODIES[nameOf(given) ?? ""];
  if (known) return known;
  const schema = resolve(given, schemas);
  const [choice] = schema.anyOf ?? schema.oneOf ?? [];
  if (choice) return exampleOf(choice, schemas, name);
  const fixed = schema.const ?? schema.enum?.[0];
  if (fixed !== undefined) return fixed;
  const [type] = [schema.type].flat();
  if (type === "array") return [exampleOf(schema.items ?? {}, schemas, name)];
  if (type === "integer" || type === "number") return Math.max(1, schema.minimum ?? 1);
  if (type === "boolean") return true;
  if (type !== "object") return name.toUpperCase();
  const fields = (schema.required ?? []).map((key) => [key, exampleOf(schema.properties?.[key] ?? {}, schemas, key)]);
  return Object.fromEntries(fields);
}

const variable = (name: string): string => `$${name.replaceAll(/[A-Z]/g, "_$&").toUpperCase()}`;

/** What the caller must choose is left to shell variables, such as `$ID`. */
export function curlOf({ method, path, parameters = [], requestBody, responses }: Operation, schemas: Schemas): string {
  // The shell has its own PATH.
  const query = parameters
    .filter((each) => each.in === "query" && each.required)
    .map(({ name }) => `${name}=${name === "path" ? "notes.txt" : variable(name)}`);
  const target = path.replaceAll(/\{(\w+)\}/g, (_, name: string) => variable(name));
  const streams = Object.values(responses).some(({ content }) => content?.["text/event-stream"]);
  const flags = `${method === "GET" ? "" : ` -X ${method}`}${streams ? " --no-buffer" : ""}`;
  const lines = [
    `curl${flags} "${location.origin}${target}${query.length > 0 ? "?" : ""}${query.join("&")}"`,
    '-H "Authorization: Bearer $SANDPLANE_TOKEN"',
  ];
  const [type, body] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  if (type && body) {
    const isJson = type === "application/json";
    lines.push(`-H "Content-Type: ${type}"`);
    lines.push(isJson ? `-d ${shellQuote(JSON.stringify(exampleOf(body.schema, schemas)))}` : '--data-binary "@$FILE"');
  }
  return lines.join(" \\\n  ");
}
