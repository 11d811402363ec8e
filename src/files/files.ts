import { SandplaneError } from "../../protocol/errors.ts";
import type { FileEntry, RunnerFileMethods } from "../../protocol/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { gate } from "../approvals/gate.ts";
import { streamResponse } from "../http/stream.ts";
import { applyFileRules } from "../policy/policy.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { FileStream } from "./stream.ts";

export const TAR = "application/x-tar";
/** Long paths make short pages, and all must fit in a Worker's memory. */
const MOST_PAGES = 80;

/** A call with no bytes either way. */
export async function ask<Name extends keyof RunnerFileMethods>(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
): Promise<RunnerMethods[Name]["result"]> {
  const { result } = await inSandbox(caller, params.sandboxId, (runner, { rules }) =>
    runner.request(method, applyFileRules(rules, params)),
  );
  return result;
}

/** The ids differ between two sends of one change, and say nothing of what it does. */
export function gateChange(
  caller: Caller,
  action: string,
  params: { sandboxId: string; changeId?: string; upload?: string },
  bytes?: Uint8Array,
): Promise<void> {
  const { sandboxId, changeId: _, upload: __, ...request } = params;
  return gate(caller, sandboxId, { action, request, bytes });
}

export async function makeFolder(
  caller: Caller,
  params: RunnerMethods["files.mkdir"]["params"],
): Promise<FileEntry | null> {
  await gateChange(caller, "files.mkdir", params);
  return ask(caller, "files.mkdir", params);
}

/** All the pages of a listing. */
export async function listTree(
  caller: Caller,
  listing: Omit<RunnerMethods["files.list"]["params"], "limit" | "cursor">,
): Promise<FileEntry[]> {
  const entries: FileEntry[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MOST_PAGES && entries.length < LIMITS.treeEntries; pages++) {
    const { items, nextCursor } = await ask(caller, "files.list", { ...listing, limit: LIMITS.filePageSize, cursor });
    entries.push(...items);
    if (nextCursor === null) return entries;
    cursor = nextCursor;
  }
  const most = `${LIMITS.treeEntries} entries, and fewer with long paths`;
  throw new SandplaneError("too_large", `${listing.path}: a listing is limited to ${most}: list a part of it`);
}

/** A change to what may be a whole tree, and so may take long. */
export async function changeTree<Name extends "files.move" | "files.remove">(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
): Promise<FileEntry | null> {
  await gateChange(caller, method, params);
  return inSandbox(caller, params.sandboxId, (runner, { rules }) =>
    runner.poll<"files.move" | "files.remove">(method, applyFileRules(rules, params), Date.now() + LIMITS.prepareMs),
  );
}

/** A tar is made afresh each time, so one that a cut link interrupts cannot be resumed. */
export async function packFolder(caller: Caller, sandboxId: string, path: string): Promise<Response> {
  const stream = await FileStream.open(caller, "archive.pack", { sandboxId, path });
  return streamResponse(caller, { "content-type": TAR }, stream, async (write) => {
    await write(stream.first);
    for await (const { bytes } of stream.call) await write(bytes);
  });
}
