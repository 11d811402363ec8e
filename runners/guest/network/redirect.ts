import { DNS_PORT } from "../../../protocol/network.ts";
import { attribute, message, native32, PROTOCOL, tellKernel } from "./netlink.ts";
import { accept, addOutputRules, drop, ipHeaderHolds, over, redirect, toPort } from "./nftables.ts";

const [NEW_ADDRESS, NEW_ROUTE] = [20, 24];
const [IFA_LOCAL, IFA_F_NODAD, RTA_OIF] = [2, 2, 4];
const [MAIN_TABLE, STATIC, UNICAST, LOCAL] = [254, 4, 1, 2];
const LOOPBACK_INDEX = 1;

interface Family {
  number: number;
  /** Resolvers ask only for the families in which a host has an address besides loopback's. */
  own: number[];
  /** How every loopback address starts. */
  loopback: number[];
  /** Where a packet's header has its destination. */
  offset: number;
  routeType: number;
}

const zeros = (count: number): number[] => Array(count).fill(0);
export const IPV4: Family = { number: 2, own: [198, 18, 0, 1], loopback: [127], offset: 16, routeType: UNICAST };
/** The kernel takes any other kind of IPv6 route through loopback for a refusal. */
export const IPV6: Family = {
  number: 10,
  own: [0xfd, 0x73, 0x70, ...zeros(12), 1],
  loopback: [...zeros(15), 1],
  offset: 24,
  routeType: LOCAL,
};

export interface Ports {
  tcp: number;
  dns: number;
}

/** Leads all TCP for other hosts, and all DNS, to these ports of loopback. An empty `resolv.conf` means loopback. */
export function divert({ number, own, loopback, offset, routeType }: Family, { tcp, dns }: Ports): void {
  addOutputRules(number, [
    [over("udp"), toPort(DNS_PORT), redirect(dns)],
    [over("tcp"), toPort(DNS_PORT), redirect(tcp)],
    ...[loopback, own].map((start) => [ipHeaderHolds(offset, start), accept()]),
    [over("tcp"), redirect(tcp)],
    // The sender then gets EPERM at once, and does not wait for an answer.
    [drop()],
  ]);
  const address = [Uint8Array.of(number, own.length * 8, IFA_F_NODAD, 0), native32(LOOPBACK_INDEX)];
  const route = [Uint8Array.of(number, 0, 0, 0, MAIN_TABLE, STATIC, 0, routeType), native32(0)];
  tellKernel(PROTOCOL.route, "adding a route", [
    message(NEW_ADDRESS, ...address, attribute(IFA_LOCAL, Uint8Array.from(own))),
    message(NEW_ROUTE, ...route, attribute(RTA_OIF, native32(LOOPBACK_INDEX))),
  ]);
}
