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
