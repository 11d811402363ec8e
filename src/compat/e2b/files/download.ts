import { ReadHeaders } from "../../../../protocol/api/files.ts";
import { hasCode, SandplaneError } from "../../../../protocol/errors.ts";
import { readFile } from "../../../files/read.ts";
import { parse } from "../../../http/parse.ts";
import type { DoorInput } from "../../door.ts";
import { autoResuming } from "../api/away.ts";
import { userNamed } from "../connect.ts";
import { e2bError } from "../doors.ts";
import { fileAt } from "./paths.ts";

/** Clients accept several encodings without being asked to, and packing costs much. So gzip must be the only choice. */
function encodingFor(accepted: string): "gzip" | "identity" | undefined {
  const choices = accepted.toLowerCase().replaceAll(" ", "").split(",");
  const weigh = (name: string): number | undefined => {
    const choice = choices.find((each) => each.split(";")[0] === name);
    return choice === undefined ? undefined : Number(choice.split(";q=")[1] ?? 1);
  };
  const plain = weigh("identity") ?? weigh("*") ?? 1;
  if (plain === 0) return (weigh("gzip") ?? weigh("*")) ? "gzip" : undefined;
  return choices.length === 1 && weigh("gzip") ? "gzip" : "identity";
}

export async function download(input: DoorInput): Promise<Response> {
  const { req } = input.context;
  const file = fileAt({ ...input, user: userNamed(req.query("username")) }, req.query("path") ?? "");
  // Cloudflare replaces the header with its own.
  const encoding = encodingFor(`${req.raw.cf?.clientAcceptEncoding ?? req.header("accept-encoding") ?? ""}`);
  if (!encoding) return e2bError(406, "no acceptable encoding found, supported: [identity, gzip]");
  const conditions = parse(ReadHeaders, req.header(), "headers");
  const read = (): Promise<Response> => readFile(input.caller, file, conditions, req.raw.method === "HEAD");
  const response = await autoResuming(input.caller, input.sandboxId, read).catch((error) => {
    if (!hasCode(error, "not_found", "conflict")) throw error;
    const { errno } = error.details;
    if (errno === "EISDIR") throw new SandplaneError("invalid", `path '${file.path}' is a directory`);
    if (errno !== "ENOENT" && errno !== "ENOTDIR") throw error;
    throw new SandplaneError("not_found", `path '${file.path}' does not exist`, { errno });
  });
  const { headers } = response;
  if (response.status === 416) {
    const range = headers.get("content-range") ?? "";
    return e2bError(416, "the range starts past the file's end", { "content-range": range });
  }
  const name = encodeURIComponent(file.path.slice(file.path.lastIndexOf("/") + 1).toWellFormed());
  const strictName = name.replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  headers.set("content-disposition", `inline; filename${/%/.test(strictName) ? "*=utf-8''" : "="}${strictName}`);
  headers.set("vary", "Accept-Encoding");
  if (encoding === "identity" || response.status !== 200 || !response.body || headers.get("content-length") === "0")
    return response;
  headers.delete("content-length");
  // The runtime packs the body to match.
  headers.set("content-encoding", "gzip");
  return new Response(response.body, response);
}
