import { z } from "zod";
import { numeric } from "../../daemon/setting-types.ts";

const HttpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

export const E2bSettings = z.object({
  apiKey: z.string().min(1).optional(),
  keyFile: z.string().min(1).optional(),
  domain: z.hostname().optional(),
  apiUrl: HttpUrl.optional(),
  sandboxUrl: HttpUrl.optional(),
  template: z.string().min(1).default("base"),
  timeoutMs: numeric(z.int().min(3000).max(3_600_000)).default(300_000),
  syncMb: numeric(z.int().min(1).max(1e6)).default(256),
  syncFiles: numeric(z.int().min(1).max(200_000)).default(20_000),
});
export type E2bSettings = z.infer<typeof E2bSettings>;

export const hasKey = ({ apiKey, keyFile }: E2bSettings): boolean => Boolean(apiKey ?? keyFile);
