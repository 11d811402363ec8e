import { z } from "zod";

/** Flags and variables are text, while the file has real numbers, booleans and lists. */
export const numeric = (schema: z.ZodNumber): z.ZodType<number> =>
  z.preprocess((value) => (typeof value === "string" && /^-?[\d.]+$/.test(value) ? Number(value) : value), schema);

export const Switch = z.union([z.boolean(), z.stringbool()], "must be true or false");

export const oneOf = <const Word extends string>(...words: Word[]): z.ZodType<Word> =>
  z.string().toLowerCase().pipe(z.enum(words));

export const listOf = <Item>(item: z.ZodType<Item>, piece = /[^\s,]+/g): z.ZodType<Item[]> =>
  z.preprocess((value) => (typeof value === "string" ? (value.match(piece) ?? []) : value), z.array(item).default([]));
