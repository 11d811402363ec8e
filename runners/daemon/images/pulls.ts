import { scrypt } from "node:crypto";
import type { Logger } from "pino";
import type { RegistryLogin } from "../../../protocol/api/images.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { withinTime } from "../fetching/abort.ts";
import { type Dial, guardedDial } from "../fetching/dial.ts";
import { mayPass } from "../fetching/download.ts";
import { SharedWork } from "../fetching/shared-work.ts";
import type { Settings } from "../settings.ts";
import type { Collector } from "./collector.ts";
import { EVERYONE, type Key, type Name } from "./names.ts";
import { pull } from "./pull.ts";
import { Refused, RemoteImage, repositoryOf } from "./registry.ts";
import type { ImageStore } from "./store.ts";
import { needTool } from "./tools.ts";
import { fingerprint } from "./tree.ts";

/** How long a create waits for a registry when the runner has an image to fall back on. */
const RECHECK_MS = 5000;
const FIRST_CHECK_MS = 60_000;
/** How long a registry that was down is left alone. */
const RETRY_MS = 60_000;
const MOST_SCOPES = 1000;

export interface Wanted {
  /** In full. */
  reference: string;
  tenantId: string;
  login?: RegistryLogin | undefined;
  signal: AbortSignal;
}

/** Finds what a reference means to one tenant: from what that tenant has proved before, or else from the registry. */
export class Pulls {
  readonly #store: ImageStore;
  readonly #collector: Collector;
  readonly #settings: Settings["images"];
  readonly #log: Logger;
  readonly #dial: Dial;
  readonly #running = new SharedWork<string>();
  readonly #scopes = new Map<string, Promise<string>>();

  constructor(store: ImageStore, collector: Collector, settings: Settings, log: Logger) {
    this.#store = store;
    this.#collector = collector;
    this.#settings = settings.images;
    this.#log = log;
    this.#dial = guardedDial(settings.sources.allowedAddresses);
  }

  /** The id of an image that is in the store. */
  async find({ reference, tenantId, login, signal }: Wanted): Promise<string> {
    const key = { reference, scope: login ? await this.#scopeOf(tenantId, login) : EVERYONE };
    const known = this.#known(key);
    if (known && this.#isFresh(known)) return known.id;
    return this.#running.join(fingerprint(key), signal, (stop) =>
      withinTime(LIMITS.prepareMs, stop, (either) => this.#refresh(key, login, either)),
    );
  }

  /** It is stored, so it is as slow to guess from as a password's hash. */
  #scopeOf(tenantId: string, { username, password }: RegistryLogin): Promise<string> {
    const quick = fingerprint([tenantId, username, password]);
    if (this.#scopes.size > MOST_SCOPES) this.#scopes.clear();
    const scope =
      this.#scopes.get(quick) ??
      new Promise<string>((resolve, reject) =>
        scrypt(quick, tenantId, 20, (error, hash) => (error ? reject(error) : resolve(hash.toString("hex")))),
      );
    this.#scopes.set(quick, scope);
    return scope;
  }

  #known(key: Key): Name | undefined {
    const name = this.#store.pulled.find(key);
    return name && this.#store.has(name.id) ? name : undefined;
  }

  /** A digest never comes to mean another image, but a login can be revoked. */
  #isFresh({ reference, scope, checkedAt }: Name): boolean {
    return (
      (reference.includes("@") && scope === EVERYONE) || Math.abs(Date.now() - checkedAt) < this.#settings.refreshMs
    );
  }

  /** Whether this scope, or anyone at all, has fetched every blob of the image from the same repository. */
  #isProved(id: string, { reference, scope }: Key): boolean {
    const proves = (name: Name): boolean =>
      name.id === id &&
      [scope, EVERYONE].includes(name.scope) &&
      repositoryOf(name.reference) === repositoryOf(reference);
    return this.#store.has(id) && this.#store.pulled.all().some(proves);
  }

  async #refresh(key: Key, login: RegistryLogin | undefined, signal: AbortSignal): Promise<string> {
    const { plainHttp, maxMb, refreshMs } = this.#settings;
    const [store, { reference }] = [this.#store, key];
    try {
      const remote = new RemoteImage(reference, { dial: this.#dial, plainHttp, login });
      const patience = this.#known(key) ? RECHECK_MS : FIRST_CHECK_MS;
      const manifest = await withinTime(patience, signal, (either) => remote.manifest(either));
      const { id } = manifest;
      return await this.#collector.keeping(id, async () => {
        if (!this.#isProved(id, key)) {
          needTool("umoci");
          await pull(remote, manifest, { store, maxMb, signal });
          this.#log.info({ reference, imageId: id }, "pulled an image");
        }
        store.pulled.set({ ...key, id, checkedAt: Date.now() });
        return id;
      });
    } catch (error) {
      if (error instanceof Refused) store.pulled.delete(key);
      const known = this.#known(key);
      if (!known || signal.aborted || !mayPass(error)) throw error;
      this.#log.warn(
        { reference, cause: messageOf(error) },
        "could not check an image again, so the cached one is used",
      );
      store.pulled.set({ ...known, checkedAt: Date.now() - Math.max(0, refreshMs - RETRY_MS) });
      return known.id;
    }
  }
}
