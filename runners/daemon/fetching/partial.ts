import { createHash } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";

const BATCH_BYTES = 1024 * 1024;

/** A download's file, with the hash of what it holds so far. */
export class PartialFile {
  length = 0;
  readonly #file: FileHandle;
  #hash = createHash("sha256");
  #batch: Buffer[] = [];
  #batchBytes = 0;
  #writing: Promise<void> = Promise.resolve();

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  /** Carries on from whatever an earlier download left at the path. */
  static async open(path: string, signal: AbortSignal): Promise<PartialFile> {
    const partial = new PartialFile(await open(path, "a+", 0o600));
    try {
      for await (const bytes of partial.#file.createReadStream({ autoClose: false, highWaterMark: BATCH_BYTES })) {
        signal.throwIfAborted();
        partial.#count(bytes);
      }
      return partial;
    } catch (error) {
      await partial.close();
      throw error;
    }
  }

  get sha256(): string {
    return this.#hash.copy().digest("hex");
  }

  /** One batch is written while the next arrives, so a failure to write shows in a later call. */
  async append(bytes: Buffer): Promise<void> {
    this.#count(bytes);
    this.#batch.push(bytes);
    this.#batchBytes += bytes.length;
    if (this.#batchBytes >= BATCH_BYTES) await this.#writeBatch();
  }

  async flush(): Promise<void> {
    await this.#writeBatch();
    await this.#writing;
  }

  async clear(): Promise<void> {
    await this.flush();
    await this.#file.truncate();
    this.#hash = createHash("sha256");
    this.length = 0;
  }

  sync(): Promise<void> {
    return this.#file.sync();
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  #count(bytes: Buffer): void {
    this.#hash.update(bytes);
    this.length += bytes.length;
  }

  async #writeBatch(): Promise<void> {
    await this.#writing;
    this.#writing = this.#write(this.#batch.splice(0), this.#batchBytes);
    this.#writing.catch(() => {});
    this.#batchBytes = 0;
  }

  async #write(parts: Buffer[], length: number): Promise<void> {
    const { bytesWritten } = await this.#file.writev(parts);
    // A short write does not say why. Writing the rest does.
    if (bytesWritten < length) await this.#file.appendFile(Buffer.concat(parts).subarray(bytesWritten));
  }
}
