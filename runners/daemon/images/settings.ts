import { z } from "zod";
import { ImageReference } from "../../../protocol/api/images.ts";
import { SYSTEM_IMAGE } from "../../../protocol/images.ts";
import { numeric } from "../setting-types.ts";

export const ImageSettings = z.object({
  default: ImageReference.default(SYSTEM_IMAGE),
  keepMs: numeric(z.int().min(0)).default(7 * 24 * 3_600_000),
});
