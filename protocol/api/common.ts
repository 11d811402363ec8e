import { z } from "zod";
import { toBytes } from "../bytes.ts";
import { ERROR_STATUS, type ErrorCode } from "../errors.ts";
import { LIMITS } from "../limits.ts";

export const Name = z
  .string()
  .min(1)
  .max(LIMITS.nameLength)
  .regex(/^\P{Cc}*$/u, "must not hold control characters");

export const Time = z.iso.datetime();

/** Text that goes to `execve`. */
export const Argument = z
  .string()
  .refine((text) => !text.includes("\0"), "must not hold a NUL character")
  .refine(
    (text) => text.length * 3 <= LIMITS.argumentBytes || toBytes(text).length <= LIMITS.argumentBytes,
    `is limited to ${LIMITS.argumentBytes} bytes by Linux: pass larger text as stdin`,
  );

export const FilePath = z
  .string()
  .min(1)
  .refine((path) => !path.includes("\0"), "must not hold a NUL character")
  .refine((path) => toBytes(path).length <= LIMITS.pathBytes, `is limited to ${LIMITS.pathBytes} bytes`)
  .describe("A relative path is under /workspace.");

export const Env = z.record(z.string().regex(/^[^=\0]+$/, "must be a name without = or NUL"), Argument);

export const Labels = z
  .record(
    z.string().regex(/^[\w./-]{1,63}$/, "must be 1 to 63 letters, digits or . _ / -"),
    z.string().max(LIMITS.labelValueLength),
  )
  .refine((labels) => Object.keys(labels).length <= LIMITS.labels, `holds at most ${LIMITS.labels} labels`);
export type Labels = z.infer<typeof Labels>;

/** A true or false in a query string. */
export const Flag = z.enum(["true", "false"]).transform((text) => text === "true");

/** A whole number in a query string. */
export const Count = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);

export const PageQuery = z.strictObject({
  limit: Count.pipe(z.number().min(1).max(LIMITS.pageSize)).optional(),
  cursor: z
    .string()
    .regex(/^[\w.:-]{1,200}$/, "must be the nextCursor of an earlier page")
    .optional(),
});

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function pageOf<Item extends z.ZodType>(item: Item): z.ZodType<Page<z.infer<Item>>> {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable() });
}

export const ErrorResponse = z
  .object({
    error: z.looseObject({ code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]), message: z.string() }),
  })
  .meta({ id: "Error" });
