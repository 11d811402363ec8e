import type { FileChange, FileInfo } from "../../protocol/api/files.ts";
import { concat, toText } from "../../protocol/bytes.ts";
import { hasCode } from "../../protocol/errors.ts";
import { download, downloadArchive, type ReadOptions } from "./download.ts";
import type { ApiRequest, CallOptions, Http } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";
import { streamOf } from "./streams.ts";
import { type FileData, upload, type WriteOptions } from "./upload.ts";
import { type WatchOptions, watch } from "./watch.ts";

const WORKSPACE = "/workspace";

/** The files of one sandbox. A relative path is under /workspace. */
export class Files {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, sandboxPath: string) {
    this.#http = http;
    this.#path = `${sandboxPath}/files`;
  }

  async read(path: string, options: ReadOptions = {}): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for await (const bytes of this.#download(path, options)) chunks.push(bytes);
    return concat(chunks);
  }

  async readText(path: string, options?: ReadOptions): Promise<string> {
    return toText(await this.read(path, options));
  }

  /** Goes on after a cut connection, and fails with `conflict` if the file has changed meanwhile. */
  readStream(path: string, options: ReadOptions = {}): ReadableStream<Uint8Array> {
    return streamOf((signal) => this.#download(path, { ...options, signal }), options.signal);
  }

  /** Makes or replaces the file in one step, whatever its size, and makes the folders above it. */
  write(path: string, data: FileData, options: WriteOptions = {}): Promise<void> {
    const request: ApiRequest = { method: "PUT", path: this.#path, query: { path }, signal: options.signal };
    return upload(this.#http, request, data, options);
  }

  list(path = WORKSPACE, options: ListOptions = {}): Listing<FileInfo> {
    const filter = { ...options, path };
    return list(this.#http, `${this.#path}/list`, filter);
  }

  /** Describes a symlink itself, not what it points to. */
  stat(path: string, { signal }: CallOptions = {}): Promise<FileInfo> {
    return this.#http.call({ method: "GET", path: `${this.#path}/stat`, query: { path }, signal });
  }

  /** Makes the folders above it too. One that exists is no error. */
  async mkdir(path: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#http.call({ method: "POST", path: `${this.#path}/mkdir`, body: { path }, signal });
  }

  /** Never retried: a repeat could move a new file that has taken the name. */
  async move(from: string, to: string, options: { overwrite?: boolean | undefined } & CallOptions = {}): Promise<void> {
    const { overwrite, signal } = options;
    const body = { from, to, overwrite };
    await this.#http.call({ method: "POST", path: `${this.#path}/move`, body, once: true, signal });
  }

  async remove(path: string, options: { recursive?: boolean | undefined } & CallOptions = {}): Promise<void> {
    const { recursive, signal } = options;
    const request: ApiRequest = { method: "DELETE", path: this.#path, query: { path, recursive }, signal };
    try {
      await this.#http.call({ ...request, once: true });
    } catch (first) {
      await this.#http.retry(signal).after(first);
      await this.#http.call(request).catch((error) => {
        // The attempt whose answer was lost may have done it.
        if (!hasCode(error, "not_found")) throw error;
      });
    }
  }

  /** Resolves once it is watching. After a cut connection it goes on with an `overflow`. */
  watch(path = WORKSPACE, { recursive, signal }: WatchOptions = {}): Promise<AsyncGenerator<FileChange, void>> {
    return watch(this.#http, { method: "GET", path: `${this.#path}/watch`, query: { path, recursive }, signal });
  }

  /** A tar of the folder's contents. */
  readArchive(path = WORKSPACE, options: CallOptions = {}): ReadableStream<Uint8Array> {
    const request: ApiRequest = { method: "GET", path: `${this.#path}/archive`, query: { path } };
    return streamOf((signal) => downloadArchive(this.#http, { ...request, signal }), options.signal);
  }

  /** Unpacks a tar, plain or gzip, into the folder. It goes in one request, which is not retried for a stream. */
  async writeArchive(
    path: string,
    body: Uint8Array | Blob | ReadableStream<Uint8Array>,
    { keepCompanions, signal }: { keepCompanions?: boolean | undefined } & CallOptions = {},
  ): Promise<void> {
    const query = { path, keepCompanions };
    const once = body instanceof ReadableStream;
    await this.#http.call({ method: "PUT", path: `${this.#path}/archive`, query, body, once, signal });
  }

  #download(path: string, options: ReadOptions): AsyncGenerator<Uint8Array, void> {
    return download(this.#http, { method: "GET", path: this.#path, query: { path }, signal: options.signal }, options);
  }
}
