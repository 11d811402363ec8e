import { z } from "zod";
import { PORT_LIMITS } from "../ports.ts";
import { Count, Time } from "./common.ts";

export const Port = z.int().min(1).max(65_535);

export const CreatePreview = z
  .strictObject({
    port: Port,
    public: z.boolean().optional().describe("Lets in anybody who knows the address."),
    expiresInMs: z.int().min(1).max(PORT_LIMITS.longestPreviewMs).optional().describe("A day by default."),
  })
  .meta({ id: "CreatePreview" });
export type CreatePreview = z.infer<typeof CreatePreview>;

export const Preview = z
  .object({
    id: z.string(),
    sandboxId: z.string(),
    port: Port,
    public: z.boolean(),
    url: z.string(),
    createdBy: z.string().describe("A token's id, or admin."),
    createdAt: Time,
    expiresAt: Time,
  })
  .meta({ id: "Preview" });
export type Preview = z.infer<typeof Preview>;

export const NewPreview = Preview.extend({
  url: z.string().describe("The link, which holds the token unless the preview is public."),
  token: z.string().describe("Shown only once. Programs send it as the header Sandplane-Preview-Token."),
}).meta({ id: "NewPreview" });
export type NewPreview = z.infer<typeof NewPreview>;

export const ForwardQuery = z.strictObject({
  until: Count.optional().describe("In ms since 1970. One approval covers all connections that name the same time."),
});
export type ForwardQuery = z.infer<typeof ForwardQuery>;
