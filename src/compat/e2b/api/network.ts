// E2B's two lists as one network rule. It is pure.
import { z } from "zod";
import { Network } from "../../../../protocol/api/network.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { parse } from "../../../http/parse.ts";
import type { UpdateNetwork } from "./requests.ts";

const ALL_TRAFFIC = "0.0.0.0/0";

const isIpv4 = (text: string): boolean => z.ipv4().safeParse(text).success;
const isIpv6 = (text: string): boolean => z.ipv6().safeParse(text).success;
const isName = (text: string): boolean => !text.includes("/") && !isIpv4(text) && !isIpv6(text);

function refuse(code: "invalid" | "not_supported", field: string, problem: string): never {
  throw new SandplaneError(code, `${field}: ${problem}`, { field });
}

/** As at E2B, a name opens ports 80 and 443, and an address every port. */
function hostRule(entry: string): string {
  if (isName(entry)) return entry;
  const [address = "", bits] = entry.split(/\/(.*)/s);
  if (isIpv4(address) && (bits ?? "32") === "32") return `${address}:*`;
  if (isIpv6(address) && (bits ?? "128") === "128") return `[${address}]:*`;
  return refuse("not_supported", "allowOut", `a range such as ${entry} is not supported: list names or addresses`);
}

export function networkOf(asked: UpdateNetwork): Network {
  const [allow, deny] = [asked.allowOut ?? [], asked.denyOut ?? []];
  if (deny.some(isName)) refuse("invalid", "denyOut", "must hold only addresses and ranges");
  // What is allowed goes before what is denied.
  if (allow.includes(ALL_TRAFFIC)) return "on";
  if (asked.allow_internet_access === false || deny.includes(ALL_TRAFFIC))
    return allow.length > 0 ? parse(Network, { allow: allow.map(hostRule) }, "allowOut") : "off";
  if (deny.length > 0)
    refuse(
      "not_supported",
      "denyOut",
      `denying only some addresses is not supported: deny ${ALL_TRAFFIC}, and allow what is needed`,
    );
  if (allow.some(isName)) refuse("invalid", "allowOut", `names limit nothing unless denyOut has ${ALL_TRAFFIC}`);
  return "on";
}

/** What a rule that was set in another way looks like as E2B's lists. */
export function listsOf(network: Network): Pick<UpdateNetwork, "allowOut" | "denyOut"> {
  if (network === "on") return {};
  return { denyOut: [ALL_TRAFFIC], ...(network !== "off" && { allowOut: network.allow }) };
}
