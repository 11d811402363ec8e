/** The runner's own programs, read-only. */
export const SYSTEM_IMAGE = "system";

const DEFAULT_REGISTRY = "docker.io";
const HOST = /^(?:[a-z\d](?:[a-z\d.-]*[a-z\d])?|\[[\da-f:]+\])(?::\d{1,5})?$/;
const COMPONENT = /^[a-z\d]+(?:(?:\.|__?|-+)[a-z\d]+)*$/;
const PARTS = /^(.*?)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[\da-f]{64}))?$/s;

/** The one spelling of a registry's host, or undefined if it is none. */
export function registryName(host: string): string | undefined {
  const lower = host.toLowerCase();
  if (!HOST.test(lower)) return undefined;
  return ["index.docker.io", "registry-1.docker.io"].includes(lower) ? DEFAULT_REGISTRY : lower;
}

/** Writes a reference in full, as container tools read it: `alpine` is `docker.io/library/alpine:latest`. */
export function fullReference(reference: string): string | undefined {
  if (reference === SYSTEM_IMAGE) return reference;
  const [, name = "", tag = "latest", digest] = PARTS.exec(reference) ?? [];
  const path = name.split("/");
  const hasHost = path.length > 1 && /[.:]|^localhost$/.test(path[0] ?? "");
  const registry = hasHost ? registryName(path.shift() ?? "") : DEFAULT_REGISTRY;
  if (!registry || !path.every((component) => COMPONENT.test(component))) return undefined;
  if (registry === DEFAULT_REGISTRY && path.length === 1) path.unshift("library");
  // A digest names the content, so a tag beside it says nothing.
  return `${registry}/${path.join("/")}${digest ? `@${digest}` : `:${tag}`}`;
}

export function registryOf(full: string): string {
  return full.slice(0, full.indexOf("/"));
}

/** A pattern is a full reference, or the start of one followed by `*`. */
export function matchesImage(pattern: string, full: string): boolean {
  return pattern.endsWith("*") ? full.startsWith(pattern.slice(0, -1)) : pattern === full;
}
