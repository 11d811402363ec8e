import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { z } from "zod";
import { JoinedRunner } from "../../protocol/api/runners.ts";
import { backoffMs, sleep } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { newSecret } from "../../protocol/ids.ts";

const Saved = z.object({ credential: z.string(), id: z.string().optional(), url: z.string().optional() });

export interface Identity {
  id: string;
  url: string;
  credential: string;
}

const JOIN_ATTEMPTS = 8;

/** The message of an API error, or the status when a proxy answered instead. */
export function refusalOf(status: number | undefined, body: string): string {
  try {
    return String(JSON.parse(body).error.message);
  } catch {
    return `HTTP status ${status}`;
  }
}

/** Durable and whole, or not at all. */
export function writePrivateJson(path: string, value: unknown): void {
  writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

function load(base: string): z.infer<typeof Saved> | undefined {
  const path = join(base, "identity.json");
  if (!existsSync(path)) return undefined;
  try {
    return Saved.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch {
    // The parser's own message would quote the credential.
    throw new Error(`${path} is damaged: restore it, or remove it and join again`);
  }
}

export function joinedId(base: string): string | undefined {
  return load(base)?.id;
}

async function redeem(url: string, token: string, credential: string, log: Logger): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const answer = await fetch(`${url}/v1/runners/join`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify({ credential }),
      signal: AbortSignal.timeout(15_000),
    }).catch((error: Error) => messageOf(error.cause ?? error));
    if (typeof answer !== "string" && answer.ok) return JoinedRunner.parse(await answer.json()).id;
    const cause = typeof answer === "string" ? answer : refusalOf(answer.status, await answer.text());
    const final = attempt === JOIN_ATTEMPTS || (typeof answer !== "string" && answer.status < 500);
    if (final) throw new Error(`could not join ${url}: ${cause}`);
    log.warn({ cause }, "could not join yet");
    await sleep(backoffMs(attempt, 250, 10_000));
  }
}

/** Who this runner is. The first start trades the join token for that; later ones need no token. */
export async function identify(
  base: string,
  given: { url?: string | undefined; token?: string | undefined },
  log: Logger,
): Promise<Identity> {
  const saved = load(base) ?? { credential: newSecret("spr") };
  const url = (given.url ?? saved.url)?.replace(/\/+$/, "");
  if (!url) throw new Error("runner.url is not set: pass --url");
  if (saved.id) return { id: saved.id, url, credential: saved.credential };
  if (!/^spj_\w+$/.test(given.token ?? "")) {
    throw new Error("a new runner needs a join token (spj_...) from `sandplane runners create`, in SANDPLANE_TOKEN");
  }
  const path = join(base, "identity.json");
  writePrivateJson(path, saved);
  const identity = {
    id: await redeem(url, given.token ?? "", saved.credential, log),
    url,
    credential: saved.credential,
  };
  writePrivateJson(path, identity);
  return identity;
}
