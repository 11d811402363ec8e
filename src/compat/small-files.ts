// For front doors that carry a file's bytes inside JSON, and so hold them in memory.
import { NO_BYTES } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { Caller } from "../access/caller.ts";
import { readFile } from "../files/read.ts";
import { writeFile } from "../files/write.ts";

interface FileRef {
  sandboxId: string;
  path: string;
}

/** At most `most` bytes from `offset`, and the size of the whole file. */
export async function readPart(
  caller: Caller,
  file: FileRef,
  offset: number,
  most: number,
): Promise<{ bytes: Uint8Array; size: number }> {
  const response = await readFile(caller, file, { range: `bytes=${offset}-${offset + most - 1}` }, false);
  const size = Number(response.headers.get("content-range")?.split("/")[1]);
  if (response.ok) return { bytes: await response.bytes(), size };
  if (offset === size) return { bytes: NO_BYTES, size };
  throw new SandplaneError("invalid", `offset: ${file.path} has only ${size} bytes`, { field: "offset" });
}

export function writeWhole(caller: Caller, { sandboxId, path }: FileRef, body: Uint8Array): Promise<void> {
  const request = new Request("https://file/", {
    method: "PUT",
    headers: { "content-length": `${body.length}` },
    body,
  });
  return writeFile(caller, sandboxId, { path }, request);
}
