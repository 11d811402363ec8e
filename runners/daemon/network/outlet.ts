import { isIP } from "node:net";
import { type Duplex, duplexPair } from "node:stream";
import ipaddr from "ipaddr.js";
import { z } from "zod";
import { toText } from "../../../protocol/bytes.ts";
import { type Call, Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { DNS_PORT } from "../../../protocol/network.ts";
import { portOf } from "../fetching/dial.ts";
import { createProxy } from "../fetching/proxy.ts";
import { acceptFromGuest, serveCalls } from "../fetching/tunnel.ts";
import type { Run } from "../run.ts";
import { answerQuery, answerStream, type LookUp } from "./dns.ts";
import type { Gate } from "./gate.ts";
import { plainName } from "./rules.ts";

const QUERIES_AT_ONCE = 32;
const Port = z.int().min(1).max(65_535);
const Outlet = z.object({ port: Port, proxyBecause: z.string().max(500).optional() });
const Destination = z.object({ address: z.string(), port: Port, name: z.string().optional() });

/** The one spelling that rules are held against. */
function hostFrom(text: string): string {
  const bare = text.replace(/^\[(.*)\]$/, "$1");
  const address = isIP(bare) && !bare.includes("%") ? ipaddr.process(bare) : undefined;
  const host = address?.kind() === "ipv6" ? `[${address}]` : (address?.toString() ?? plainName(text));
  if (!host) throw new Error("that is neither a name nor an address");
  return host;
}

function serveRedirected({ peer }: Run, port: number, gate: Gate): void {
  const lookUp: LookUp = (name, type) => gate.lookUp(name, type);
  acceptFromGuest(peer, { port, maxConnections: LIMITS.connections }, (client, opening) => {
    const { address, port, name } = Destination.parse(JSON.parse(toText(opening)));
    if (port === DNS_PORT) void answerStream(client, lookUp);
    else gate.connect(client, { host: hostFrom(name ?? address), port });
  });
  const nextQuery = (): Call => peer.open("network.query", null);
  serveCalls(nextQuery, QUERIES_AT_ONCE, async (call, { bytes }) => {
    await call.send(Channel.data, await answerQuery(bytes, lookUp, "udp"));
    call.end();
    await call.result;
  });
}

function serveAsProxy({ peer, env }: Run, port: number, gate: Gate): void {
  const dial = async (url: URL, signal: AbortSignal): Promise<Duplex> => {
    const target = { host: hostFrom(url.hostname), port: portOf(url) };
    const [near, far] = duplexPair();
    signal.addEventListener("abort", () => far.destroy());
    // What it wrote before a clean end may still be unread.
    far.on("error", () => {}).on("close", () => far.writableFinished || near.destroy());
    gate.connect(far, target);
    return near.on("error", () => {});
  };
  acceptFromGuest(peer, { port, maxConnections: LIMITS.connections }, createProxy({ dial, onRefusal: () => {} }));
  const url = `http://127.0.0.1:${port}`;
  const variables = { http_proxy: url, https_proxy: url, no_proxy: "localhost,127.0.0.1,::1" };
  for (const [name, value] of Object.entries(variables))
    for (const key of [name, name.toUpperCase()]) env[key] ??= value;
  env.NODE_USE_ENV_PROXY ??= "1";
}

/** Leads a run's connections to its gate, for as long as its guest lives. Says why, if that takes a proxy. */
export async function openOutlet(run: Run, gate: Gate): Promise<string | undefined> {
  const { result } = await run.peer.request("network.open", null).catch((error: SandplaneError) => {
    if (error.code !== "not_supported") throw error;
    throw new SandplaneError("conflict", "network: the sandbox has run since before an upgrade, so stop it first");
  });
  const { port, proxyBecause } = Outlet.parse(result);
  (proxyBecause === undefined ? serveRedirected : serveAsProxy)(run, port, gate);
  return proxyBecause;
}
