import { z } from "zod";
import { ImageReference } from "../../../protocol/api/images.ts";
import { registryName, SYSTEM_IMAGE } from "../../../protocol/images.ts";
import { listOf, numeric } from "../setting-types.ts";
import { fullPattern } from "./patterns.ts";

/** The rest of a runner's offers is for imported images. */
const MOST_PATTERNS = 100;

const inFull = (expand: (text: string) => string | undefined, problem: string): z.ZodType<string> =>
  z.string().max(512).transform(expand).pipe(z.string(problem));

const Pattern = inFull(
  fullPattern,
  "must be an image, or the start of one and a *, such as python:* or example.com/team/*",
);

export const ImageSettings = z.object({
  default: ImageReference.default(SYSTEM_IMAGE),
  allowed: listOf(Pattern)
    .refine((patterns) => patterns.length <= MOST_PATTERNS, `must have at most ${MOST_PATTERNS} patterns`)
    .default(["*"]),
  plainHttp: listOf(inFull(registryName, "must be a registry's host, such as registry.internal:5000")),
  maxMb: numeric(z.int().min(1).max(1e9)).default(16_384),
  refreshMs: numeric(z.int().min(0)).default(3_600_000),
  keepMs: numeric(z.int().min(0)).default(7 * 24 * 3_600_000),
});
export type ImageSettings = z.infer<typeof ImageSettings>;
