import { z } from "zod";
import { parseHostRule } from "../hosts.ts";
import { LIMITS } from "../limits.ts";

export const HostRules = z
  .array(z.string().refine(parseHostRule, "must be a host such as example.com, *.example.com or example.com:22"))
  .max(LIMITS.hostRules);

export const Network = z.union([
  z.enum(["off", "on"]),
  z.strictObject({ allow: HostRules.describe("Without a port, 80 and 443. The port * is any.") }),
]);
export type Network = z.infer<typeof Network>;
