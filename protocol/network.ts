export const DNS_PORT = 53;

/** What a redirected connection says on its `opened` channel, as JSON. */
export interface Destination {
  address: string;
  port: number;
  /** Set if the address stands in for a name. */
  name?: string | undefined;
}

/** Where `tunnel.accept` finds a sandbox's outward connections. */
export interface Outlet {
  port: number;
  /** Set where the kernel cannot redirect them, to the cause. Programs must then use the port as an HTTP proxy. */
  proxyBecause?: string;
}

/** A sandbox has no interface but loopback. Its guest hands over what is meant for other hosts, and decides nothing. */
export interface GuestNetworkMethods {
  /** It can be repeated, and lasts for the rest of the guest's life. */
  "network.open": { params: null; result: Outlet };
  "network.isOpen": { params: null; result: boolean };
  /** Waits for the next DNS query by UDP, sends it, and takes the answer as its input. */
  "network.query": { params: null; result: null };
  /** An address that leads to this name. The guest remembers it, because programs do so across a daemon's restart. */
  "network.standIn": { params: { name: string }; result: { address: string } };
}
