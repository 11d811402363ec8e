import { concat } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { gate, needsApproval } from "../approvals/gate.ts";
import { refuseOversized } from "../http/parse.ts";
import type { Chunks } from "../http/stream.ts";
import { applyFileRules } from "../policy/policy.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { FileStream } from "./stream.ts";
import { HELD_BODY_BYTES } from "./write.ts";

/** As many as a Worker has connections. */
const WRITES_AT_ONCE = 6;

type Shared = Omit<RunnerMethods["files.write"]["params"], "path" | "changeId">;

/** Runs a step that is safe to repeat. */
type Attempt = <T>(step: () => Promise<T>) => Promise<T>;

/** Its chunks must be read before the next file is asked for. */
export interface IncomingFile {
  path: string;
  chunks: Chunks;
}

/** All the bytes if there are at most `most`, and otherwise the same chunks again. */
async function hold(chunks: Chunks, most: number): Promise<Uint8Array | AsyncGenerator<Uint8Array>> {
  const source = (async function* () {
    yield* chunks;
  })();
  const held: Uint8Array[] = [];
  for (let size = 0; size <= most; ) {
    const { value, done } = await source.next();
    if (done) return concat(held);
    held.push(value);
    size += value.length;
  }
  return (async function* () {
    yield* held;
    yield* source;
  })();
}

/** One approval covers all the files, since each would otherwise be used up while the next is asked for. */
async function approved(caller: Caller, shared: Shared, files: AsyncIterable<IncomingFile>): Promise<IncomingFile[]> {
  const held: Array<{ path: string; chunks: [Uint8Array] }> = [];
  let room: number = LIMITS.inlineBodyBytes;
  for await (const { path, chunks } of files) {
    const bytes = await hold(chunks, room);
    if (!(bytes instanceof Uint8Array))
      throw new SandplaneError("too_large", `what needs approval is limited to ${LIMITS.inlineBodyBytes} bytes`);
    room -= bytes.length;
    held.push({ path, chunks: [bytes] });
  }
  const { sandboxId, ...settings } = shared;
  const listed = held.map(({ path, chunks: [bytes] }) => ({ path, bytes: bytes.length }));
  refuseOversized(listed, "the paths of an upload that needs approval");
  const request = { ...settings, ...(listed.length === 1 ? { path: listed[0]?.path } : { files: listed }) };
  await gate(caller, sandboxId, { action: "files.write", request, bytes: concat(held.flatMap((file) => file.chunks)) });
  return held;
}

/** Each file is written atomically, but a failure leaves those that were written before it. */
export async function writeFiles(
  caller: Caller,
  shared: Shared,
  files: AsyncIterable<IncomingFile>,
  attempt: Attempt,
): Promise<void> {
  const allowed = (await needsApproval(caller, shared.sandboxId)) ? await approved(caller, shared, files) : files;
  const writes: Promise<unknown>[] = [];
  try {
    for await (const { path, chunks } of allowed) {
      const params = { ...shared, path, changeId: newId("rq") };
      const bytes = await hold(chunks, HELD_BODY_BYTES);
      if (writes.length === WRITES_AT_ONCE) await writes.shift();
      if (bytes instanceof Uint8Array) {
        const write = attempt(() =>
          inSandbox(caller, shared.sandboxId, (runner, { rules }) =>
            runner.request("files.write", applyFileRules(rules, params), bytes),
          ),
        );
        write.catch(() => {});
        writes.push(write);
      } else {
        const stream = await attempt(() => FileStream.open(caller, "files.write", { ...params, announce: true }));
        await stream.take(bytes);
      }
    }
    await Promise.all(writes);
  } finally {
    await Promise.allSettled(writes);
  }
}
