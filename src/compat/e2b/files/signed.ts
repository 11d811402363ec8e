// A signed URL holds a hash of a sandbox's pass and names no sandbox, so it is tried against the passes that were issued.
import { sleep } from "../../../../protocol/async.ts";
import { toBytes } from "../../../../protocol/bytes.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import { issuePass } from "../../../access/passes.ts";
import { sha256 } from "../../../access/secrets.ts";
import { Cache } from "../../../cache.ts";
import type { Env } from "../../../env.ts";
import type { HttpContext } from "../../../http/enter.ts";
import { listIssued } from "../api/issued.ts";

const SIGNATURE = /^v1_[A-Za-z\d+/]{43}$/;
const FOUND_MS = 60_000;
/** Tries that find nothing, in one second and one isolate. A try of a long path counts as several. */
const MOST_MISSES = { ofOneAddress: 10_000, inAll: 30_000 };
const BYTES_A_TRY = 256;
/** What a search counts as at least, since it also waits for the database. */
const LEAST_TRIES = 50;

/** The passes of the newest sandboxes. However many ask, it is read from D1 at most once in `everyMs`. */
class Passes {
  readonly #sandboxes: number;
  readonly #everyMs: number;
  #byHolder = new Map<string, string>();
  #begunAt = -Infinity;
  #asOf = -Infinity;

  constructor(sandboxes: number, everyMs: number) {
    this.#sandboxes = sandboxes;
    this.#everyMs = everyMs;
  }

  get known(): string[] {
    return [...this.#byHolder.values()];
  }

  /** As they were after `time`. It polls, because a promise cannot be shared between requests. */
  async after(env: Env, time: number): Promise<string[]> {
    while (this.#asOf <= time) {
      if (Date.now() - this.#begunAt < this.#everyMs) await sleep(50);
      else await this.#read(env);
    }
    return this.known;
  }

  async #read(env: Env): Promise<void> {
    const begunAt = Date.now();
    this.#begunAt = begunAt;
    const byHolder = new Map<string, string>();
    for (const { sandboxId, actor } of await listIssued(env, { limit: this.#sandboxes })) {
      if (byHolder.size === MOST_MISSES.ofOneAddress) break;
      const holder = `${sandboxId} ${actor}`;
      byHolder.set(holder, this.#byHolder.get(holder) ?? (await issuePass(env, "spe", sandboxId, actor)));
    }
    if (begunAt > this.#asOf) [this.#byHolder, this.#asOf] = [byHolder, begunAt];
  }
}

const ALL_EVERY_MS = 10_000;
const newest = new Passes(100, 250);
const all = new Passes(5000, ALL_EVERY_MS);
const found = new Cache<string>();
const misses = new Cache<{ count: number }>();

const refused = (message: string): Error => new SandplaneError("unauthorized", message);

/** Counts tries before they are made, so that searches at once cannot pass the limit. Returns how to take them back. */
function spend(address: string, tries: number): () => void {
  const accounts = Object.entries({ [`from ${address}`]: MOST_MISSES.ofOneAddress, all: MOST_MISSES.inAll }).map(
    ([key, most]) => {
      const account = misses.get(key) ?? { count: 0 };
      if (account.count >= most)
        throw new SandplaneError("rate_limited", "too many signatures were wrong: try again", { retryAfterMs: 1000 });
      return { key, most, account };
    },
  );
  for (const { key, most, account } of accounts) {
    account.count += tries;
    misses.set(key, account, Math.ceil(Date.now() / 1000) * 1000 + Math.floor(account.count / most) * 1000);
  }
  return () => {
    for (const { account } of accounts) account.count -= tries;
  };
}

/** The pass that the request's URL was signed with. */
export async function passOfSignature({ env, req }: HttpContext): Promise<string> {
  const { signature, signature_expiration: expiry, path = "", username = "" } = req.query();
  if (signature === undefined) throw refused("missing signature query parameter, or the header X-Access-Token");
  if (
    !SIGNATURE.test(signature) ||
    !/^(-?\d{1,16})?$/.test(expiry ?? "") ||
    !/^\w{0,32}$/.test(username) ||
    path.length > LIMITS.pathBytes
  )
    throw refused("invalid signature");
  const arrivedAt = Date.now();
  if (expiry && Number(expiry) < Math.floor(arrivedAt / 1000)) throw refused("signature is already expired");
  const head = `${path}:${req.raw.method === "POST" ? "write" : "read"}:${username}:`;
  const tail = expiry ? `:${expiry}` : "";
  const key = await sha256(`${signature} ${head}${tail}`);
  const known = found.get(key);
  if (known) return known;

  const wanted = Uint8Array.fromBase64(signature.slice("v1_".length));
  const weight = Math.ceil(toBytes(head).length / BYTES_A_TRY);
  const address = req.header("cf-connecting-ip") ?? "";
  const refunds = [spend(address, LEAST_TRIES)];
  const tried = new Set<string>();
  const lists = [
    () => newest.known,
    () => newest.after(env, arrivedAt - 1),
    () => all.after(env, arrivedAt - ALL_EVERY_MS),
  ];
  for (const list of lists) {
    const passes = (await list()).filter((pass) => !tried.has(pass));
    refunds.push(spend(address, passes.length * weight));
    for (const pass of passes) {
      tried.add(pass);
      if (!crypto.subtle.timingSafeEqual(await crypto.subtle.digest("SHA-256", toBytes(head + pass + tail)), wanted))
        continue;
      for (const refund of refunds) refund();
      found.set(key, pass, Date.now() + FOUND_MS);
      return pass;
    }
  }
  throw refused("invalid signature");
}
