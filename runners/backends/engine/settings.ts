import { z } from "zod";
import { Switch } from "../../daemon/setting-types.ts";

export const EngineSettings = z.object({
  socket: z.string().min(1).optional(),
  runtime: z.string().min(1).optional(),
  cpuLimit: Switch.default(true),
  sibling: Switch.default(false),
});
