import { z } from "zod";

export const DENIAL_BATCH = 100;

/** Connections or look-ups of one sandbox that its network rule refused, for one reason. */
export const Denial = z.object({
  sandboxId: z.string().max(40),
  host: z.string().max(255),
  port: z.int().min(0).max(65_535).nullable(),
  reason: z.string().max(500),
  count: z.int().min(1),
  /** Relative, because a runner's clock may be wrong. */
  agoMs: z.int().min(0).max(1e12),
});
export type Denial = z.infer<typeof Denial>;

export const Denials = z.array(Denial).max(DENIAL_BATCH);
