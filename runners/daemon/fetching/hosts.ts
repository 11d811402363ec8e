const HUGGING_FACE = ["huggingface.co", "*.huggingface.co", "hf.co", "*.hf.co"];

/** A pattern is a host, or `*.` and a host for its subdomains at any depth, in lower case. */
export function hostMatches(url: URL, patterns: string[]): boolean {
  const host = url.hostname.replace(/\.$/, "");
  return patterns.some((pattern) => (pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) : host === pattern));
}

export function getsHuggingFaceToken(url: URL): boolean {
  return url.protocol === "https:" && hostMatches(url, HUGGING_FACE);
}
