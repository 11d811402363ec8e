import { closeSync, existsSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { z } from "zod";
import { JoinedRunner, type JoinRunner } from "../../protocol/api/runners.ts";
import { backoffMs, sleep } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";
import { newSecret } from "../../protocol/ids.ts";
import { Credentials } from "./credentials.ts";

const Saved = z.object({
  credential: z.string(),
  next: z.string().optional(),
  rejoining: z.object({ credential: z.string(), tokenHash: z.string() }).optional(),
  id: z.string().optional(),
  url: z.string().optional(),
});

export interface Identity {
  id: string;
  url: string;
  credentials: Credentials;
  /** Comes back from a revocation, if it was started with a join token that has not been refused. */
  rejoin(): Promise<void>;
}

const JOIN_ATTEMPTS = 8;

class TokenRefused extends Error {}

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

/** The folder is synced too: after a power cut, the file must hold whatever the control plane was offered. */
function save(base: string, saved: z.infer<typeof Saved>): void {
  writePrivateJson(join(base, "identity.json"), saved);
  const folder = openSync(base, "r");
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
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

async function redeem(url: string, token: string, body: JoinRunner, log: Logger, attempts: number): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const answer = await fetch(`${url}/v1/runners/join`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(15_000),
    }).catch((error: Error) => messageOf(error.cause ?? error));
    if (typeof answer !== "string" && answer.ok) return JoinedRunner.parse(await answer.json()).id;
    const cause = typeof answer === "string" ? answer : refusalOf(answer.status, await answer.text());
    const refused = typeof answer !== "string" && answer.status < 500;
    if (refused || attempt === attempts) throw new (refused ? TokenRefused : Error)(`could not join ${url}: ${cause}`);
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
  let token = /^spj_\w+$/.exec(given.token ?? "")?.[0];
  let { id } = saved;
  if (!id) {
    if (!token)
      throw new Error("a new runner needs a join token (spj_...) from `sandplane runners create`, in SANDPLANE_TOKEN");
    save(base, saved);
    id = await redeem(url, token, { credential: saved.credential }, log, JOIN_ATTEMPTS);
    save(base, { ...saved, id, url });
    token = undefined;
  }
  const credentials = new Credentials(saved, (held) => save(base, { ...held, id, url: saved.url ?? url }));
  const rejoin = async (): Promise<void> => {
    if (!token) return;
    try {
      const credential = credentials.forJoining(token);
      await redeem(url, token, { credential, id }, log, 1);
      credentials.accepted(credential);
      token = undefined;
    } catch (error) {
      if (error instanceof TokenRefused) token = undefined;
      log.warn({ cause: messageOf(error) }, "could not join again");
    }
  };
  return { id, url, credentials, rejoin };
}
