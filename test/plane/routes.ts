/** The route table, as the OpenAPI document has it. A scope is also `any`, or `runner` for a runner's own secret. */
export async function routeTable(stack) {
  const { paths } = await stack.api.ok("GET", "/openapi.json");
  return Object.entries(paths).flatMap(([template, operations]) =>
    Object.entries(operations).map(([method, { description }]) => ({
      name: `${method.toUpperCase()} ${template}`,
      method: method.toUpperCase(),
      template,
      scope: /`(\w+)` scope/.exec(description)?.[1] ?? (description.includes("any scope") ? "any" : "runner"),
    })),
  );
}

export const nameOf = ({ method, path }) => `${method.toUpperCase()} ${path}`;

export const fill = (template: string, params = {}) =>
  template.replaceAll(/\{(\w+)\}/g, (_, name) => params[name] ?? "nothing");

/** Every route that takes an API token, with paths that name nothing. */
export async function apiRoutes(stack) {
  const routes = (await routeTable(stack)).filter(({ scope }) => scope !== "runner");
  return routes.map((route) => ({ ...route, path: fill(route.template) }));
}
