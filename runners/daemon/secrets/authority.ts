import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext, type SecureContext } from "node:tls";
import { z } from "zod";
import { Turns } from "../../../protocol/async.ts";
import { writePrivateJson } from "../identity.ts";
import type { Certified } from "./certificates.ts";

const KEPT_LEAVES = 512;
const LEAF_MS = 86_400_000;
const Saved = z.object({ key: z.string(), cert: z.string() });

interface Leaf {
  context: SecureContext;
  until: number;
}

/** The runner's own certificate authority, which only its sandboxes trust. It is made on first use. */
export class Authority {
  readonly #path: string;
  readonly #leaves = new Map<string, Leaf>();
  readonly #signing = new Turns();
  #own: Promise<Certified> | undefined;

  constructor(base: string) {
    this.#path = join(base, "authority.json");
  }

  async certificate(): Promise<string> {
    return (await this.#open()).cert;
  }

  async contextFor(host: string): Promise<SecureContext> {
    // One at a time, so that a sandbox that asks for many names cannot keep the daemon from other work.
    const leaf = this.#kept(host) ?? (await this.#signing.take(() => this.#kept(host) ?? this.#sign(host)));
    this.#leaves.delete(host);
    this.#leaves.set(host, leaf);
    const [leastRecent = ""] = this.#leaves.keys();
    if (this.#leaves.size > KEPT_LEAVES) this.#leaves.delete(leastRecent);
    return leaf.context;
  }

  #kept(host: string): Leaf | undefined {
    const leaf = this.#leaves.get(host);
    return leaf && leaf.until > Date.now() ? leaf : undefined;
  }

  async #sign(host: string): Promise<Leaf> {
    const { makeLeaf } = await import("./certificates.ts");
    const context = createSecureContext(await makeLeaf(await this.#open(), host));
    const leaf = { context, until: Date.now() + LEAF_MS };
    this.#leaves.set(host, leaf);
    return leaf;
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
