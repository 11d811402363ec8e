import { z } from "zod";
import { Argument, Env } from "../../../../protocol/api/common.ts";

/** Protobuf's JSON may write any integer as a string. */
const Uint32 = z.union([z.number(), z.string().regex(/^\d+$/).transform(Number)]).pipe(z.int().min(0).max(0xffffffff));
const Tag = z.string().max(256);
const cells = (usual: number) =>
  Uint32.pipe(z.int().max(65_535))
    .optional()
    .transform((count) => count || usual);

const Pty = z.object({ size: z.object({ cols: cells(80), rows: cells(24) }).prefault({}) });
const Selector = z.union([z.object({ pid: Uint32 }), z.object({ tag: Tag })], "must have a pid or a tag");
const Input = z.union([z.object({ stdin: z.string() }), z.object({ pty: z.string() })], "must have stdin or pty");
export type Input = z.infer<typeof Input>;

export const Empty = z.object({});
export const Selected = z.object({ process: Selector });

export const Start = z.object({
  process: z.object({
    cmd: Argument.min(1),
    args: z.array(Argument).default([]),
    envs: Env.optional(),
    cwd: Argument.max(4000).optional(),
  }),
  pty: Pty.optional(),
  tag: Tag.optional(),
  stdin: z.boolean().default(true),
});

export const Update = Selected.extend({ pty: Pty.optional() });
export const SendInput = Selected.extend({ input: Input });
export const SendSignal = Selected.extend({ signal: z.union([z.string().max(64), z.number()]).default(0) });

export const StreamInput = z.object({ start: Selected.optional(), data: z.object({ input: Input }).optional() });
