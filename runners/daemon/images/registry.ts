import type { OutgoingHttpHeaders } from "node:http";
import { buffer } from "node:stream/consumers";
import { z } from "zod";
import type { RegistryLogin } from "../../../protocol/api/images.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { registryOf } from "../../../protocol/images.ts";
import { basicToken } from "../fetching/credentials.ts";
import type { Dial } from "../fetching/dial.ts";
import { download } from "../fetching/download.ts";
import { bodyOf, type GetOptions, get, StatusError } from "../fetching/http.ts";
import { PartialFile } from "../fetching/partial.ts";
import * as oci from "./manifest.ts";

const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");
const MOST_INDEXES = 3;

const Secret = z
  .string()
  .regex(/^[!-~]*$/)
  .optional();
const Token = z.object({ token: Secret, access_token: Secret });

/** The registry says that this caller has no such image. */
export class Refused extends SandplaneError {}

export interface RegistryOptions {
  dial: Dial;
  plainHttp: string[];
  login: RegistryLogin | undefined;
}

/** A full reference without its tag or digest. */
export const repositoryOf = (reference: string): string => reference.replace(/@.*$|:[^:/]*$/, "");

async function getDocument(url: URL, options: GetOptions): Promise<Buffer> {
  const answer = await get(url, options);
  const tooMuch = (): Error => oci.unusable(`${url.host} sent a document of more than ${oci.LARGEST_DOCUMENT} bytes`);
  return buffer(bodyOf(answer, oci.LARGEST_DOCUMENT, tooMuch)).finally(() => answer.destroy());
}

/**
 * One image at its registry, by the OCI distribution protocol. The daemon speaks that itself, so that every connection
 * passes its rule on addresses, and no setting or login of the host's container tools has any say.
 */
export class RemoteImage {
  readonly #options: RegistryOptions;
  readonly #host: string;
  readonly #name: string;
  readonly #version: string;
  readonly #api: URL;
  #authorization: string | undefined;

  constructor(reference: string, options: RegistryOptions) {
    const repository = repositoryOf(reference);
    this.#options = options;
    this.#host = registryOf(reference);
    this.#name = repository.slice(this.#host.length + 1);
    this.#version = reference.slice(repository.length + 1);
    const scheme = options.plainHttp.includes(this.#host) ? "http" : "https";
    const server = this.#host === "docker.io" ? "registry-1.docker.io" : this.#host;
    this.#api = new URL(`${scheme}://${server}/v2/${this.#name}/`);
  }

  /** The one for this host's platform. */
  async manifest(signal: AbortSignal): Promise<oci.Manifest> {
    for (let version = this.#version, depth = 0; depth <= MOST_INDEXES; depth++) {
      const url = new URL(`manifests/${version}`, this.#api);
      const bytes = await this.#authorized(signal, (options) => getDocument(url, options));
      if (version.includes(":") && oci.digestOf(bytes) !== version) {
        throw oci.unusable(`the registry sent another manifest than ${version}`);
      }
      const chosen = oci.chooseManifest(bytes);
      if (!chosen) return oci.readManifest(bytes);
      version = chosen;
    }
    throw oci.unusable("its lists of manifests are nested too deeply");
  }

  /** Returns once the file is known to have that digest. */
  async saveBlob({ digest, size }: oci.Descriptor, path: string, signal: AbortSignal): Promise<void> {
    const expected = { url: new URL(`blobs/${digest}`, this.#api).href, size, sha256: oci.hexOf(digest) };
    const file = await PartialFile.open(path, signal);
    await this.#authorized(signal, (options) => download(expected, file, options)).finally(() => file.close());
  }

  /** Answers a challenge once for each request, because a token can run out during a pull. */
  async #authorized<T>(signal: AbortSignal, request: (options: GetOptions) => Promise<T>): Promise<T> {
    const attempt = (): Promise<T> => request(this.#toward(this.#api, this.#authorization, MANIFEST_TYPES, signal));
    try {
      return await attempt().catch(async (error) => {
        if (!(error instanceof StatusError && error.status === 401 && error.origin === this.#api.origin)) throw error;
        this.#authorization = await this.#answer(error.challenge, signal);
        if (!this.#authorization) throw error;
        return attempt();
      });
    } catch (error) {
      throw this.#explained(error);
    }
  }

  async #answer(challenge: string, signal: AbortSignal): Promise<string | undefined> {
    const { login } = this.#options;
    const basic = login && `Basic ${basicToken(login)}`;
    const bearer = /(?:^|,)\s*bearer\s(.*)/i.exec(challenge)?.[1];
    if (!bearer) return basic;
    const parameter = (name: string): string | undefined => {
      const [, quoted, bare] = new RegExp(`\\b${name}=(?:"([^"]*)"|([^,\\s]*))`, "i").exec(bearer) ?? [];
      return quoted ?? bare;
    };
    const [realm, service] = [URL.parse(parameter("realm") ?? ""), parameter("service")];
    if (!realm) throw oci.unusable("the registry asks for a token, and does not say from where");
    if (service) realm.searchParams.set("service", service);
    realm.searchParams.set("scope", `repository:${this.#name}:pull`);
    const bytes = await getDocument(realm, this.#toward(realm, basic, "application/json", signal));
    const { token, access_token } = oci.parseDocument("token", Token, bytes);
    return `Bearer ${token || access_token || ""}`;
  }

  /** Only the first URL's own origin gets the credentials. Blobs are often redirected to a store that must not. */
  #toward(first: URL, authorization: string | undefined, accept: string, signal: AbortSignal): GetOptions {
    const { dial, plainHttp } = this.#options;
    const admit = (url: URL): OutgoingHttpHeaders => {
      if (url.protocol !== "https:" && !plainHttp.some((host) => URL.parse(`http://${host}`)?.origin === url.origin)) {
        throw new SandplaneError(
          "forbidden",
          `${url.host} is not reached by https, and the runner's images.plainHttp does not list it`,
        );
      }
      return { accept, ...(authorization && url.origin === first.origin && { authorization }) };
    };
    return { dial, signal, admit };
  }

  #explained(error: unknown): unknown {
    const host = this.#host;
    if (
      /^(EPROTO|ERR_SSL_WRONG_VERSION_NUMBER|ERR_SSL_PACKET_LENGTH_TOO_LONG)$/.test(
        `${(error as NodeJS.ErrnoException)?.code}`,
      )
    ) {
      return oci.unusable(`${host} does not speak TLS, and the runner's images.plainHttp does not list it`);
    }
    if (!(error instanceof StatusError) || ![401, 403, 404].includes(error.status)) return error;
    const denied = this.#options.login
      ? `the login for ${host} was refused, or gives no access to such an image`
      : `it does not exist, or it needs a login: "sandplane images login ${host}" stores one`;
    return new Refused("source_failed", `${error.status === 404 ? "it was not found" : denied} (${error.message})`);
  }
}
