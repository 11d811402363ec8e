const RULE = /^(\*|(?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)*\.?|\[[\da-f:.]+\])(?::(\d{1,5}|\*))?$/;

/** What a rule without a port allows. */
export const WEB_PORTS = [80, 443];

export interface HostRule {
  /** A name, `*.` and a name for all beneath it, `*` for all, or an address. IPv6 has its brackets. */
  host: string;
  ports: number[] | "any";
}

export function parseHostRule(text: string): HostRule | undefined {
  const [, host, port] = RULE.exec(text.toLowerCase()) ?? [];
  if (!host || host.length > 255 || Number(port) < 1 || Number(port) > 65_535) return undefined;
  const ports = port === "*" ? "any" : port ? [Number(port)] : WEB_PORTS;
  return { host: host.replace(/\.$/, ""), ports };
}

/** Without a port, whether the rule allows any port of that host. */
export function matchesRule(text: string, host: string, port?: number): boolean {
  const rule = parseHostRule(text);
  if (!rule || (port !== undefined && rule.ports !== "any" && !rule.ports.includes(port))) return false;
  const name = host.toLowerCase().replace(/\.$/, "");
  return rule.host.startsWith("*") ? name.endsWith(rule.host.slice(1)) : name === rule.host;
}
