import { fullReference } from "../../../protocol/images.ts";

/** Stands in for the `*`, so that a pattern is read by the rules for references. */
const REST = "0rest0";

/** Writes a pattern in full, as `matchesImage` takes it: `python:*` is `docker.io/library/python:*`. */
export function fullPattern(pattern: string): string | undefined {
  if (pattern === "*") return pattern;
  if (!pattern.endsWith("*")) return fullReference(pattern);
  const start = pattern.slice(0, -1);
  // With a second component, `docker.io/*` is not taken for the official images alone.
  const full = fullReference(start + (start.endsWith("/") ? `${REST}/${REST}` : REST));
  // `example.com*` would be read as a name at Docker Hub, which is not what its writer meant.
  if (!full || /^[^/:]*\.[^/:]*$/.test(start)) return undefined;
  return `${full.slice(0, full.indexOf(REST))}*`;
}

/** The patterns that a pattern stands for: any tag of an image includes any digest of it. */
export function withDigests(pattern: string): string[] {
  return pattern.endsWith(":*") ? [pattern, `${pattern.slice(0, -2)}@*`] : [pattern];
}
