import type { Socket } from "node:net";
import { toBytes } from "../../../protocol/bytes.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { GuestNetworkMethods, Outlet } from "../../../protocol/network.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import { brief } from "../container.ts";
import type { GuestContext } from "../context.ts";
import { Listener } from "../tunnel.ts";
import { asNetworkAdminOnce } from "../user.ts";
import { Queries } from "./queries.ts";
import { divert, IPV4, IPV6, type Ports } from "./redirect.ts";
import { originalDestination } from "./sockets.ts";
import { StandIns } from "./stand-ins.ts";

async function openRedirected(queries: Queries, standIns: StandIns): Promise<Outlet> {
  if (brief?.gvisor) throw new Error("gVisor has no nftables");
  const listener = new Listener((socket: Socket) => {
    const destination = originalDestination(socket);
    return toBytes(JSON.stringify({ ...destination, name: standIns.nameAt(destination.address) }));
  });
  const listen = async (host: string): Promise<Ports> => ({
    tcp: await listener.listen(0, host),
    dns: await queries.listen(host),
  });
  const [ipv4, ipv6] = [await listen("127.0.0.1"), await listen("::1").catch(() => undefined)];
  asNetworkAdminOnce(() => {
    divert(IPV4, ipv4);
    try {
      if (ipv6) divert(IPV6, ipv6);
    } catch {
      // A kernel without IPv6 still reaches such hosts by name.
    }
  });
  return { port: ipv4.tcp };
}

export function networkMethods(_context: GuestContext): Handlers<GuestNetworkMethods> {
  const [queries, standIns] = [new Queries(), new StandIns()];
  let outlet: Promise<Outlet> | undefined;
  const openProxy = async (cause: unknown): Promise<Outlet> => ({
    port: await new Listener().listen(0),
    proxyBecause: messageOf(cause),
  });
  return {
    "network.open": () => {
      outlet ??= openRedirected(queries, standIns).catch(openProxy);
      return outlet;
    },
    "network.isOpen": () => outlet !== undefined,
    "network.query": (_, call) => queries.relayNext(call),
    "network.standIn": ({ name }) => ({ address: standIns.addressOf(name) }),
  };
}
