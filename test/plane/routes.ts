/** Every route that takes an API token, as the OpenAPI document has it, with its parameters filled in. */
export async function apiRoutes(stack, params = {}) {
  const { paths } = await stack.api.ok("GET", "/openapi.json");
  const routes = Object.entries(paths).flatMap(([template, operations]) =>
    Object.entries(operations).map(([method, { description }]) => ({
      method: method.toUpperCase(),
      path: template.replaceAll(/\{(\w+)\}/g, (_, name) => params[name] ?? "nothing"),
      scope: /`(\w+)` scope/.exec(description)?.[1],
    })),
  );
  return routes.filter(({ scope }) => scope);
}

/** The query and body that a route insists on, by its method and last segment. */
export const VALID = {
  "POST execs": ["", { command: "true" }],
  "POST resize": ["", { cols: 80, rows: 24 }],
  "POST seed": ["", { tarball: { base64: "AAAA" } }],
  "PUT nothing": ["", { username: "a", password: "b" }],
  "POST mkdir": ["", { path: "a" }],
  "POST move": ["", { from: "a", to: "b" }],
  ...Object.fromEntries(["GET files", "PUT files", "DELETE files", "GET stat"].map((route) => [route, ["?path=a"]])),
};
