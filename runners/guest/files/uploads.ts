import { Turns } from "../../../protocol/async.ts";
import type { Call } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { Acting, FilePart, UploadRef } from "../../../protocol/files.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { absolute } from "../../../protocol/paths.ts";
import type { GuestContext } from "../context.ts";
import { actorFor } from "./actor.ts";
import { Draft } from "./draft.ts";
import { Recent } from "./recent.ts";

interface Upload {
  key: string;
  /** A part whose client has vanished may still be open when its repeat comes, so they take turns by the chunk. */
  turns: Turns;
  draft?: Draft | undefined;
  /** Any part may give it. */
  mode?: number | undefined;
  expiry?: Timer;
}

/** A hash, so that remembering many uploads to long paths takes little memory. */
const keyOf = ({ upload, path }: UploadRef): string => `${upload} ${Bun.hash(absolute(path))}`;

function mismatch({ path, upload }: UploadRef, offset: number, problem: string): SandplaneError {
  return new SandplaneError("conflict", `${path}: upload ${upload} has ${offset} bytes, ${problem}`, { offset });
}

/** Files that arrive in parts. Bytes that an upload already has are skipped, so any part can be repeated. */
export class Uploads {
  readonly #context: GuestContext;
  readonly #open = new Map<string, Upload>();
  /** The size of each. */
  readonly #committed = new Recent<number>();

  constructor(context: GuestContext) {
    this.#context = context;
  }

  async write(part: FilePart & Acting, call: Call): Promise<void> {
    const upload = this.#find(part);
    upload.mode = part.mode ?? upload.mode;
    let end = part.offset;
    const atEnd = (work: (draft: Draft) => Promise<void> | undefined): Promise<void> =>
      upload.turns.take(async () => {
        const size = this.#sizeOf(upload);
        if (end > size) throw mismatch(part, size, `so offset ${end} leaves a gap`);
        if (upload.draft) await this.#orDrop(upload, () => work(upload.draft as Draft));
      });

    await upload.turns.take(() => this.#begin(upload, part));
    await atEnd(() => undefined);
    for await (const { bytes } of call) {
      await atEnd((draft) => draft.append(bytes.subarray(draft.size - end)));
      end += bytes.length;
    }
    await upload.turns.take(() => this.#finish(upload, part, end));
  }

  async abandon(ref: UploadRef): Promise<void> {
    const upload = this.#open.get(keyOf(ref));
    await upload?.turns.take(() => this.#drop(upload));
  }

  #find(part: FilePart): Upload {
    const key = keyOf(part);
    const upload = this.#open.get(key) ?? { key, turns: new Turns() };
    if (this.#open.has(key) || this.#committed.has(key)) return upload;
    if (part.offset > 0) throw mismatch(part, 0, "as it was never begun or has been dropped");
    if (this.#open.size >= LIMITS.openUploads)
      throw new SandplaneError("rate_limited", `a sandbox holds at most ${LIMITS.openUploads} unfinished uploads`);
    this.#open.set(key, upload);
    return upload;
  }

  #sizeOf({ key, draft }: Upload): number {
    return draft?.size ?? this.#committed.get(key) ?? 0;
  }

  async #begin(upload: Upload, part: FilePart & Acting): Promise<void> {
    if (upload.draft || this.#open.get(upload.key) !== upload) return;
    await this.#orDrop(upload, async () => {
      upload.draft = await Draft.begin(this.#context, part, actorFor(part));
    });
  }

  async #finish(upload: Upload, part: FilePart, end: number): Promise<void> {
    const { key, draft } = upload;
    const size = this.#sizeOf(upload);
    if (!draft && !this.#committed.has(key)) throw mismatch(part, 0, "as it has been dropped");
    if (end > size || (part.commit && end < size)) throw mismatch(part, size, `but this part ends at ${end}`);
    if (!part.commit || !draft) return;
    // A commit whose caller has left goes through, because its repeat would not bring the bytes again.
    await this.#orDrop(upload, () => draft.commit(upload.mode, () => true));
    this.#committed.set(key, size);
    await this.#drop(upload);
  }

  /** What could not be written cannot be trusted, and should not go on taking room. */
  async #orDrop(upload: Upload, work: () => Promise<void> | undefined): Promise<void> {
    clearTimeout(upload.expiry);
    upload.expiry = setTimeout(() => upload.turns.take(() => this.#drop(upload)).catch(() => {}), LIMITS.uploadIdleMs);
    try {
      await work();
    } catch (error) {
      await this.#drop(upload);
      throw error;
    }
  }

  async #drop(upload: Upload): Promise<void> {
    const { key, draft, expiry } = upload;
    clearTimeout(expiry);
    if (this.#open.get(key) === upload) this.#open.delete(key);
    upload.draft = undefined;
    await draft?.close();
  }
}
