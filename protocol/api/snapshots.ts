import { z } from "zod";
import { Name, Time } from "./common.ts";

export const CreateSnapshot = z.strictObject({ name: Name.optional() }).meta({ id: "CreateSnapshot" });
export type CreateSnapshot = z.infer<typeof CreateSnapshot>;

export const Snapshot = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    sandboxId: z.string(),
    bytes: z.int().describe("As stored, compressed."),
    image: z.string().describe("That of its sandbox, and by default of those made from it."),
    diskMb: z.int().describe("The disk limit that a restore gets by default."),
    createdAt: Time,
  })
  .meta({ id: "Snapshot" });
export type Snapshot = z.infer<typeof Snapshot>;
