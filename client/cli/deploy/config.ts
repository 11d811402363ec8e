import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { PREVIEW_DOMAIN } from "../../../protocol/ports.ts";
import { PLANE_FILES } from "../local/package.ts";
import type { Settings } from "./account.ts";

export interface Target extends Settings {
  name: string;
  accountId?: string;
}

export const bucketOf = ({ name, bucket }: Target): string => bucket ?? `${name}-snapshots`;

/** Fits a built control plane's config to one deployment. Wrangler makes the database and bucket if they are missing. */
export function configure(folder: string, target: Target): void {
  const { name, accountId, domain, previewDomain, databaseId } = target;
  // One that was set by hand may be an origin.
  const zone = PREVIEW_DOMAIN.exec(previewDomain ?? "")?.[2];
  const path = join(folder, PLANE_FILES.config);
  const built = parse(readFileSync(path, "utf8"));
  const [[database], [bucket]] = [built.d1_databases as object[], built.r2_buckets as object[]];
  const config = {
    ...built,
    name,
    account_id: accountId,
    workers_dev: !domain,
    // They would serve old versions of the Worker, with the same data.
    preview_urls: false,
    routes: [...(domain ? [{ pattern: domain, custom_domain: true }] : []), ...(zone ? [`*.${zone}/*`] : [])],
    keep_vars: true,
    // The Worker does not read API_DOMAIN: it is for the next deploy.
    vars: { API_DOMAIN: domain ?? "", PREVIEW_DOMAIN: previewDomain ?? "" },
    d1_databases: [{ ...database, database_name: name, database_id: databaseId }],
    r2_buckets: [{ ...bucket, bucket_name: bucketOf(target) }],
  };
  writeFileSync(path, `# Each "sandplane deploy" writes this file again.\n${stringify(config)}\n`);
}
