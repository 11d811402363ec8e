import type { z } from "zod";
import type { WriteQuery } from "../../protocol/api/files.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import type { RunnerMethods } from "../../protocol/link.ts";
import type { Caller } from "../access/caller.ts";
import { needsApproval } from "../approvals/gate.ts";
import { readBytes } from "../http/parse.ts";
import { chunksOf } from "../http/stream.ts";
import { applyFileRules } from "../policy/policy.ts";
import { inSandbox } from "../sandboxes/start.ts";
import { gateChange } from "./files.ts";
import { FileStream } from "./stream.ts";

/** A body up to this size is held, so that it can be sent again after a cut link. */
export const HELD_BODY_BYTES = 1024 * 1024;

/** Sends a body that can be read only once, so none of it is read until the sandbox runs. */
export async function streamInto<Name extends "files.write" | "files.writePart" | "archive.unpack">(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
  request: Request,
): Promise<void> {
  // An approval is of exact bytes, so those are read first.
  const held = (await needsApproval(caller, params.sandboxId)) ? await readBytes(request) : undefined;
  if (held) await gateChange(caller, method, params, held);
  const stream = await FileStream.open(caller, method, { ...params, announce: true });
  await stream.take(held ? [held] : chunksOf(request.body));
}

async function send<Name extends "files.write" | "files.writePart">(
  caller: Caller,
  method: Name,
  params: RunnerMethods[Name]["params"],
  request: Request,
): Promise<void> {
  const length = Number(request.headers.get("content-length") ?? (request.body ? Infinity : 0));
  if (length > HELD_BODY_BYTES) return streamInto(caller, method, params, request);
  const bytes = await request.bytes().catch(() => {
    throw new SandplaneError("invalid", "the request's body was cut short");
  });
  await gateChange(caller, method, params, bytes);
  await inSandbox(caller, params.sandboxId, (runner, { rules }) =>
    runner.request(method, applyFileRules(rules, params), bytes),
  );
}

export async function writeFile(
  caller: Caller,
  sandboxId: string,
  { path, mode, upload, offset, commit, user }: z.infer<typeof WriteQuery>,
  request: Request,
): Promise<void> {
  const file = { sandboxId, path, user, mode: mode === undefined ? undefined : Number.parseInt(mode, 8) };
  if (upload)
    return send(caller, "files.writePart", { ...file, upload, offset: offset ?? 0, commit: !!commit }, request);
  // Taking a part for the whole file would replace the file with it.
  if (offset !== undefined || commit !== undefined)
    throw new SandplaneError("invalid", "upload: is needed with offset or commit", { field: "upload" });
  return send(caller, "files.write", { ...file, changeId: newId("rq") }, request);
}
