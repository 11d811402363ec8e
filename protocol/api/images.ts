import { z } from "zod";
import { fullReference } from "../images.ts";
import { Time } from "./common.ts";

export const ImageReference = z
  .string()
  .max(512)
  .refine(fullReference, 'must be "system", or an OCI reference such as python:3.13 or example.com/team/tool:1');

export const RegistryLogin = z
  .strictObject({
    username: z.string().regex(/^[^:\p{Cc}]{1,256}$/u, "must be 1 to 256 characters, without a colon"),
    password: z.string().min(1).max(16_384),
  })
  .meta({ id: "RegistryLogin" });
export type RegistryLogin = z.infer<typeof RegistryLogin>;

export const Registry = z.object({ host: z.string(), username: z.string(), updatedAt: Time }).meta({ id: "Registry" });
export type Registry = z.infer<typeof Registry>;
