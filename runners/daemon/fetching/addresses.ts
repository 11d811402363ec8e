import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const GLOBAL_IPV6 = "2000::/3";
const CARRIES_IPV4 = ["::ffff:0:0/96", "64:ff9b::/96"];
/** Azure's host agent, which answers on an address from a public range. */
const CLOUD_HOST = "168.63.129.16";

function within(address: Address, range: string): boolean {
  const [first, bits] = range.includes("/") ? ipaddr.parseCIDR(range) : [ipaddr.process(range)];
  return first.kind() === address.kind() && address.match(first, bits ?? first.toByteArray().length * 8);
}

/** IPv4-mapped and NAT64 addresses lead to the IPv4 address in their last four bytes. */
function destination(address: Address): Address {
  const carries = CARRIES_IPV4.some((range) => within(address, range));
  return carries ? ipaddr.fromByteArray(address.toByteArray().slice(-4)) : address;
}

/** Each holds addresses or ranges. */
export interface AddressRule {
  own: string[];
  allowed: string[];
  denied?: string[];
}

/**
 * Whether a tenant may reach this address: public unicast that is not one of the runner's `own`, or whatever the
 * operator has `allowed`, but nothing that the operator has `denied`.
 */
export function mayDial(text: string, { own, allowed, denied = [] }: AddressRule): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = destination(ipaddr.parse(text));
  const among = (ranges: string[]): boolean => ranges.some((range) => within(address, range));
  if (among(denied)) return false;
  if (among(allowed)) return true;
  const isPublic = address.range() === "unicast" && (address.kind() === "ipv4" || among([GLOBAL_IPV6]));
  return isPublic && !among([...own, CLOUD_HOST]);
}
