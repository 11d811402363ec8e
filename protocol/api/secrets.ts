import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Time } from "./common.ts";
import { HostRules } from "./network.ts";

export const SecretName = z
  .string()
  .regex(/^[A-Za-z_]\w{0,127}$/, "must be 1 to 128 letters, digits or _, and not start with a digit");

export const PutSecret = z
  .strictObject({
    value: z
      .string()
      .min(1)
      .max(LIMITS.secretLength)
      .refine((text) => !text.includes("\0"), "must not hold a NUL character"),
    hosts: HostRules.min(1)
      .refine(
        (hosts) => !hosts.some((host) => /^\*(\.[^.]+\.?)?(:|$)/.test(host)),
        "must not be every host, or a whole top-level domain",
      )
      .optional()
      .describe("Sandboxes then see a placeholder, and only requests to these hosts get the value."),
  })
  .refine(({ value, hosts }) => !hosts || /^[\x20-\x7e]+$/.test(value), {
    path: ["value"],
    error: "must be printable ASCII, with no line break, to go in a request",
  })
  .meta({ id: "PutSecret" });
export type PutSecret = z.infer<typeof PutSecret>;

export const Secret = z
  .object({ name: z.string(), hosts: z.array(z.string()).nullable(), updatedAt: Time })
  .meta({ id: "Secret" });
export type Secret = z.infer<typeof Secret>;

export const SecretNames = z
  .array(SecretName)
  .max(LIMITS.sandboxSecrets)
  .describe("Each is given as the variable of its name.");
