import type { Network } from "../../../protocol/api/network.ts";
import { matchesRule } from "../../../protocol/hosts.ts";

const NAME = /^(?=.{1,253}$)[a-z\d_-]{1,63}(\.[a-z\d_-]{1,63})*$/;

/** As rules see it. Undefined unless it is plain, because a resolver might read any other as a different name. */
export function plainName(text: string): string | undefined {
  const name = text.toLowerCase().replace(/\.$/, "");
  return NAME.test(name) ? name : undefined;
}

/** Why a sandbox's own rule refuses a host, if it does. Without a port, whether it refuses every port. */
export function refusalBy(network: Network, host: string, port?: number): string | undefined {
  if (network === "on") return undefined;
  if (network === "off") return "the sandbox's network is off";
  if (network.allow.some((rule) => matchesRule(rule, host, port))) return undefined;
  const byPort = network.allow.some((rule) => matchesRule(rule, host));
  return `the sandbox's network.allow does not list that ${byPort ? "port" : "host"}`;
}

export const CLOSED_ADDRESS =
  "its address is private, special or the runner's own, and the runner's network settings do not allow it";
