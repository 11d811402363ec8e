// As much of the kernel's nf_tables.h as one chain of redirects needs. An image need not have the `nft` program.
import { cString } from "../../linux/libc.ts";
import { attribute, message, native32, PROTOCOL, tellKernel } from "./netlink.ts";

/** Tests and then an action, each of which is a few of the kernel's expressions. */
export type Rule = Uint8Array[][];

const SUBSYSTEM = 10;
const [BATCH_BEGIN, BATCH_END] = [0x10, 0x11];
const [NEW_TABLE, NEW_CHAIN, NEW_RULE] = [0, 3, 6];
const [HOOK_OUTPUT, PRIORITY_NAT] = [3, -100];
const [VERDICT_REGISTER, REGISTER] = [0, 1];
const [NETWORK_HEADER, TRANSPORT_HEADER] = [1, 2];
const [META_PROTOCOL, EQUAL] = [16, 0];
const NAME = "sandplane";

const number = (type: number, value: number): Uint8Array => attribute(type, native32(value).reverse());
const text = (type: number, value: string): Uint8Array => attribute(type, cString(value));
const data = (type: number, bytes: number[]): Uint8Array => attribute(type, [attribute(1, Uint8Array.from(bytes))]);
const portBytes = (port: number): number[] => [port >> 8, port & 0xff];

const expression = (name: string, ...fields: Uint8Array[]): Uint8Array =>
  attribute(1, [text(1, name), attribute(2, fields)]);
const equals = (bytes: number[]): Uint8Array =>
  expression("cmp", number(1, REGISTER), number(2, EQUAL), data(3, bytes));
const holds = (header: number, offset: number, bytes: number[]): Uint8Array[] => [
  expression("payload", number(1, REGISTER), number(2, header), number(3, offset), number(4, bytes.length)),
  equals(bytes),
];
const verdict = (code: number): Uint8Array[] => [
  expression("immediate", number(1, VERDICT_REGISTER), attribute(2, [attribute(2, [number(1, code)])])),
];

export const ipHeaderHolds = (offset: number, bytes: number[]): Uint8Array[] => holds(NETWORK_HEADER, offset, bytes);
export const toPort = (port: number): Uint8Array[] => holds(TRANSPORT_HEADER, 2, portBytes(port));
export const over = (protocol: "tcp" | "udp"): Uint8Array[] => [
  expression("meta", number(1, REGISTER), number(2, META_PROTOCOL)),
  equals([protocol === "tcp" ? 6 : 17]),
];

export const drop = (): Uint8Array[] => verdict(0);
export const accept = (): Uint8Array[] => verdict(1);
export const redirect = (port: number): Uint8Array[] => [
  expression("immediate", number(1, REGISTER), data(2, portBytes(port))),
  expression("redir", number(1, REGISTER)),
];

/** The rules see the first packet of each connection that is made in this namespace. All are added, or none. */
export function addOutputRules(family: number, rules: Rule[]): void {
  const edge = (type: number): Uint8Array => message(type, Uint8Array.of(0, 0, 0, SUBSYSTEM));
  const add = (type: number, ...fields: Uint8Array[]): Uint8Array =>
    message((SUBSYSTEM << 8) | type, native32(family), text(1, NAME), ...fields);
  tellKernel(PROTOCOL.netfilter, "adding nftables rules", [
    edge(BATCH_BEGIN),
    add(NEW_TABLE),
    add(NEW_CHAIN, text(3, NAME), attribute(4, [number(1, HOOK_OUTPUT), number(2, PRIORITY_NAT)]), text(7, "nat")),
    ...rules.map((rule) => add(NEW_RULE, text(2, NAME), attribute(4, rule.flat()))),
    edge(BATCH_END),
  ]);
}
