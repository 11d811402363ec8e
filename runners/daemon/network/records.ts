import type { Resolver } from "node:dns/promises";

type Find = (resolver: Resolver, name: string) => Promise<unknown[]>;

/** The types besides addresses that a sandbox can look up, each as the data that `dns-packet` encodes. */
export const RECORDS: Record<string, Find | undefined> = {
  CNAME: (resolver, name) => resolver.resolveCname(name),
  NS: (resolver, name) => resolver.resolveNs(name),
  PTR: (resolver, name) => resolver.resolvePtr(name),
  TXT: async (resolver, name) =>
    (await resolver.resolveTxt(name)).map((parts) => parts.map((part) => Buffer.from(part, "latin1"))),
  MX: async (resolver, name) =>
    (await resolver.resolveMx(name)).map(({ priority, exchange }) => ({ preference: priority, exchange })),
  SRV: async (resolver, name) => (await resolver.resolveSrv(name)).map((each) => ({ ...each, target: each.name })),
  SOA: async (resolver, name) => {
    const found = await resolver.resolveSoa(name);
    return [{ ...found, mname: found.nsname, rname: found.hostmaster, minimum: found.minttl }];
  },
};

/** The address that a reverse look-up is about. */
export function reversed(name: string): string | undefined {
  const [, digits = "", zone] = /^(.*)\.(in-addr|ip6)\.arpa$/.exec(name) ?? [];
  const parts = digits.split(".").reverse();
  return zone && (zone === "ip6" ? parts.join("").replace(/.{4}(?!$)/g, "$&:") : parts.join("."));
}
