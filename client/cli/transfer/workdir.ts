import { statSync } from "node:fs";
import type { Files } from "../../sdk/index.ts";
import { type Entry, newDigest, type Version, versionOf } from "./entries.ts";
import { totalSize, walk } from "./local.ts";
import { merge } from "./merge.ts";
import { withProgress } from "./progress.ts";
import { receive, withStaging } from "./receive.ts";
import { send } from "./send.ts";

/** A local folder that is lent to a sandbox as its workspace. */
export class Workdir {
  readonly #root: string;
  readonly #start = new Map<string, Version>();
  readonly #entries: Entry[];

  constructor(root: string) {
    if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`--workdir ${root} is not a folder`);
    this.#root = root;
    this.#entries = Array.from(walk(root), (entry) => this.#recorded(entry));
  }

  copyIn(files: Files, signal: AbortSignal): Promise<void> {
    const meter = { label: this.#root, total: totalSize(this.#entries), signal };
    return withProgress(meter, (transfer) => send(files, ".", this.#entries, transfer));
  }

  copyBack(files: Files, signal: AbortSignal): Promise<void> {
    const [root, start] = [this.#root, this.#start];
    return withStaging(root, async (staging) => {
      const theirs = await withProgress({ label: root, signal }, (transfer) =>
        receive(files, ".", { ...transfer, staging, known: start }),
      );
      merge({ root, start, theirs, staging });
    });
  }

  /** The start is the bytes that were really sent, so an edit made during the upload counts as a local change. */
  #recorded(entry: Entry): Entry {
    const version = versionOf(entry.type, entry.mode, entry.target);
    this.#start.set(entry.path, version);
    async function* read(): AsyncGenerator<Uint8Array> {
      const digest = newDigest();
      for await (const chunk of entry.read()) {
        digest.update(chunk);
        yield chunk;
      }
      version.content = digest.digest("hex");
    }
    return { ...entry, read };
  }
}
