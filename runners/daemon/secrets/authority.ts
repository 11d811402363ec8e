import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext, type SecureContext } from "node:tls";
import { z } from "zod";
import { writePrivateJson } from "../identity.ts";
import type { Certified } from "./certificates.ts";

const KEPT_LEAVES = 512;
const LEAF_MS = 86_400_000;
const Saved = z.object({ key: z.string(), cert: z.string() });

/** The runner's own certificate authority, which only its sandboxes trust. It is made on first use. */
export class Authority {
  readonly #path: string;
  readonly #leaves = new Map<string, { context: SecureContext; until: number }>();
  #own: Promise<Certified> | undefined;

  constructor(base: string) {
    this.#path = join(base, "authority.json");
  }

  async certificate(): Promise<string> {
    return (await this.#open()).cert;
  }

  async contextFor(host: string): Promise<SecureContext> {
    let leaf = this.#leaves.get(host);
    if (!leaf || leaf.until < Date.now()) {
      const { makeLeaf } = await import("./certificates.ts");
      leaf = { context: createSecureContext(await makeLeaf(await this.#open(), host)), until: Date.now() + LEAF_MS };
    }
    this.#leaves.delete(host);
    this.#leaves.set(host, leaf);
    const [leastRecent = ""] = this.#leaves.keys();
    if (this.#leaves.size > KEPT_LEAVES) this.#leaves.delete(leastRecent);
    return leaf.context;
  }

  #open(): Promise<Certified> {
    this.#own ??= this.#load().catch((error) => {
      this.#own = undefined;
      throw error;
    });
    return this.#own;
  }

  async #load(): Promise<Certified> {
    if (!existsSync(this.#path))
      writePrivateJson(this.#path, await (await import("./certificates.ts")).makeAuthority());
    try {
      return Saved.parse(JSON.parse(readFileSync(this.#path, "utf8")));
    } catch {
      // The parser's own message would quote the key.
      throw new Error(`${this.#path} is damaged: remove it, and a new one is made`);
    }
  }
}
