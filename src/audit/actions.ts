// Names a route's action from its method and path, so that a new route is recorded without saying anything.

interface Endpoint {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: string;
}

export const IN_SANDBOX = "/v1/sandboxes/{id}";

const VERBS = { get: "get", post: "create", put: "put", patch: "update", delete: "delete" } as const;
const UNCOUNTED = ["files", "settings", "metrics", "usage", "audit", "self", "summary"];

/** Where the derived name is not the one that approvals and the docs use. */
const RENAMED: Record<string, string> = {
  "exec.create": "exec.start",
  "files.get": "files.read",
  "files.put": "files.write",
  "files.delete": "files.remove",
  "files.archive": "archive.pack",
  "files.archive.put": "archive.unpack",
  "token.delete": "token.revoke",
  "approval.create": "approval.decide",
  "audit.get": "audit.list",
};

/** What is under a sandbox and shows nothing of its files or output. */
const LOOKS = ["exec.list", "metrics.get", "preview.list"];

const isParameter = (segment: string): boolean => segment.startsWith("{");
const singular = (noun: string): string => noun.replace(/ies$/, "y").replace(/(?<=x)es$|s$/, "");

export function actionOf({ method, path }: Endpoint): string {
  // `metrics.get` is a sandbox's.
  if (path === "/v1/metrics") return "metrics.scrape";
  const all = path.split("/").slice(2);
  const [noun = "", ...rest] = path.startsWith(IN_SANDBOX) && all[2]?.endsWith("s") ? all.slice(2) : all;
  const counted = !UNCOUNTED.includes(noun);
  const words = rest.filter((segment) => !isParameter(segment));
  if (method === "get" && counted && rest.length === 0) words.push("list");
  else if (words.length === 0 || (method !== "get" && method !== "post")) words.push(VERBS[method]);
  const derived = [counted ? singular(noun) : noun, ...words].join(".");
  return RENAMED[derived] ?? derived;
}

export function kindOf(endpoint: Endpoint): "change" | "read" | "look" {
  if (endpoint.method !== "get") return "change";
  const action = actionOf(endpoint);
  const inside = endpoint.path.startsWith(`${IN_SANDBOX}/`) && !LOOKS.includes(action);
  return inside || action === "audit.export" ? "read" : "look";
}
