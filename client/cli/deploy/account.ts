// What Cloudflare has now. Only a clear "not found" counts as absence: any other failure stops the deploy.
import { z } from "zod";
import { messageOf } from "../../../protocol/errors.ts";
import type { Wrangler } from "./wrangler.ts";

const User = z.object({ accounts: z.array(z.object({ id: z.string(), name: z.string() })) });
const Secrets = z.array(z.object({ name: z.string() }));
const Deployment = z.object({ versions: z.tuple([z.object({ version_id: z.string() })], z.unknown()) });
const Binding = z.looseObject({ name: z.string(), type: z.string() });
const Version = z.object({ resources: z.object({ bindings: z.array(Binding) }) });

/** What a deploy keeps from the one before, whichever machine made that. */
export interface Settings {
  domain?: string | undefined;
  previewDomain?: string | undefined;
  databaseId?: string | undefined;
  bucket?: string | undefined;
}

export interface Deployed {
  secrets: string[];
  settings: Settings;
}

export async function onlyAccount(wrangler: Wrangler): Promise<string> {
  const user = await wrangler.ask("whoami", "--json").catch((error) => {
    if (!/"loggedIn": ?false/.test(messageOf(error))) throw error;
    throw new Error('not signed in to Cloudflare: run "npx wrangler login", or set CLOUDFLARE_API_TOKEN');
  });
  const { accounts } = User.parse(user);
  if (accounts.length === 1 && accounts[0]) return accounts[0].id;
  throw new Error(
    ["choose an account with --account", ...accounts.map(({ id, name }) => `  ${id}  ${name}`)].join("\n"),
  );
}

export async function findDeployed(wrangler: Wrangler, name: string): Promise<Deployed | undefined> {
  const listed = await wrangler.ask("secret", "list", "--format", "json").catch((error) => {
    if (!messageOf(error).includes(`Worker "${name}" not found.`)) throw error;
  });
  if (listed === undefined) return undefined;
  const [{ version_id }] = Deployment.parse(await wrangler.ask("deployments", "status", "--json")).versions;
  const { bindings } = Version.parse(await wrangler.ask("versions", "view", version_id, "--json")).resources;
  const field = (binding: string, key: string): string | undefined =>
    z.string().safeParse(bindings.find((each) => each.name === binding)?.[key]).data || undefined;
  if (field("HUB", "class_name") !== "Hub")
    throw new Error(`the account has a Worker named ${name} that is not Sandplane: give another --name`);
  return {
    secrets: [...Secrets.parse(listed), ...bindings].map((each) => each.name),
    settings: {
      domain: field("API_DOMAIN", "text"),
      previewDomain: field("PREVIEW_DOMAIN", "text"),
      databaseId: field("DB", "database_id") ?? field("DB", "id"),
      bucket: field("SNAPSHOTS", "bucket_name"),
    },
  };
}
