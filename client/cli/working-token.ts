import { hasCode, Sandplane } from "../sdk/index.ts";

export async function isAccepted(url: string, token: string): Promise<boolean> {
  return new Sandplane({ url, token }).tenants.get("default").then(
    () => true,
    (error) => (hasCode(error, "unauthorized") ? false : Promise.reject(error)),
  );
}

/** The saved token while it works, and otherwise a new one of that name. */
export async function workingToken(admin: Sandplane, saved: string | undefined, name: string): Promise<string> {
  return saved && (await isAccepted(admin.url, saved)) ? saved : (await admin.tokens.create({ name })).token;
}
