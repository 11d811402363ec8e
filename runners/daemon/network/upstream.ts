import { Resolver } from "node:dns/promises";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { mayDial } from "../fetching/addresses.ts";
import { ownAddresses } from "../fetching/dial.ts";
import type { Settings } from "../settings.ts";

/** Either file, and the host's addresses, can change under a running daemon. */
const REREAD_MS = 1000;

interface Host {
  until: number;
  resolver: Resolver;
  /** The words of each line of `/etc/hosts`. */
  lines: Promise<string[][]>;
}

async function readHosts(): Promise<string[][]> {
  const lines = (await readFile("/etc/hosts", "utf8").catch(() => "")).toLowerCase().split("\n");
  return lines.map((line) => line.replace(/#.*/, "").trim().split(/\s+/));
}

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** The network as the runner's host sees it. */
export class Upstream {
  readonly #settings: Settings["network"];
  #host: Host | undefined;

  constructor(settings: Settings["network"]) {
    this.#settings = settings;
  }

  /** Not `getaddrinfo`: it has a few threads for all sandboxes, and would try the host's search domains. */
  get resolver(): Resolver {
    return this.#current().resolver;
  }

  get hasIpv6(): boolean {
    return ownAddresses().some((address) => isIP(address) === 6 && ipaddr.parse(address).range() === "unicast");
  }

  /** Those that a sandbox may reach. */
  open(addresses: string[], own: string[] = ownAddresses()): string[] {
    const { allowedAddresses: allowed, deniedAddresses: denied } = this.#settings;
    return addresses.filter((address) => mayDial(address, { own, allowed, denied }));
  }

  /** IPv4 first. None if the name has only other records, and ENOTFOUND if it has none at all. */
  async addressesOf(name: string): Promise<string[]> {
    if (isIP(name)) return [name];
    const { lines, resolver } = this.#current();
    const listed = (await lines).filter(([address = "", ...names]) => names.includes(name) && isIP(address));
    if (listed.length > 0) return listed.map(([address = ""]) => address);
    const answers = await Promise.allSettled([resolver.resolve4(name), resolver.resolve6(name)]);
    const found = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    const failure = answers.find((answer) => answer.status === "rejected" && codeOf(answer.reason) !== "ENODATA");
    if (found.length === 0 && failure?.status === "rejected") throw failure.reason;
    return found;
  }

  #current(): Host {
    if (!this.#host || this.#host.until < performance.now()) {
      const resolver = new Resolver({ timeout: 1500, tries: 2 });
      this.#host = { until: performance.now() + REREAD_MS, resolver, lines: readHosts() };
    }
    return this.#host;
  }
}
