import { SandplaneError } from "../../../../protocol/errors.ts";
import { METADATA_XATTRS } from "../../../../protocol/files.ts";
import { detailsOf } from "../../../audit/details.ts";
import { type IncomingFile, writeFiles } from "../../../files/batch.ts";
import { BYTES } from "../../../http/route.ts";
import { type Chunks, chunksOf } from "../../../http/stream.ts";
import type { DoorInput } from "../../door.ts";
import { autoResuming } from "../api/away.ts";
import { userNamed } from "../connect.ts";
import { gunzip } from "./gunzip.ts";
import { partsOf } from "./multipart.ts";
import { actingIn, resolvePath } from "./paths.ts";

const METADATA_HEADER = "x-metadata-";
const MOST_METADATA = { keyBytes: 255 - METADATA_XATTRS.length, bytes: 4096 };

const invalid = (message: string): Error => new SandplaneError("invalid", message);

function metadataOf(headers: Headers): Array<[string, string]> {
  const metadata = [...headers]
    .filter(([name]) => name.startsWith(METADATA_HEADER))
    .map(([name, value]): [string, string] => [name.slice(METADATA_HEADER.length), value]);
  let bytes = 0;
  for (const [key, value] of metadata) {
    if (!key || key.length > MOST_METADATA.keyBytes)
      throw invalid(`a metadata key has 1 to ${MOST_METADATA.keyBytes} bytes`);
    if (/[^ -~]/.test(value)) throw invalid(`the metadata value for ${key} must be printable US-ASCII`);
    bytes += METADATA_XATTRS.length + key.length + value.length;
  }
  if (bytes > MOST_METADATA.bytes) throw invalid(`a file's metadata is limited to ${MOST_METADATA.bytes} bytes in all`);
  return metadata;
}

function decoded(body: AsyncIterable<Uint8Array>, encoding = "identity"): Chunks {
  if (/^(x-)?gzip$/i.test(encoding)) return gunzip(body);
  if (/^identity$/i.test(encoding)) return body;
  throw invalid("unsupported Content-Encoding, supported: gzip");
}

async function* filesIn(body: Chunks, contentType: string, path: string | undefined): AsyncGenerator<IncomingFile> {
  const type = contentType.split(";")[0]?.trim().toLowerCase();
  if (type === BYTES) {
    if (!path) throw invalid(`path query parameter is required for ${BYTES}`);
    yield { path, chunks: body };
  } else if (type?.startsWith("multipart/")) {
    for await (const { name, filename, chunks } of partsOf(contentType, body)) {
      const given = path || filename;
      if (name !== "file") continue;
      if (!given) throw invalid("a file needs a filename, or the path query parameter");
      yield { path: given, chunks };
    }
  } else throw invalid(`unsupported content type, expected multipart/form-data or ${BYTES}`);
}

export async function upload({ caller, sandboxId, context: { req } }: DoorInput): Promise<object[]> {
  const user = userNamed(req.query("username"));
  const metadata = metadataOf(req.raw.headers);
  const body = chunksOf(req.raw.body);
  const paths = new Set<string>();

  async function* files(): AsyncGenerator<IncomingFile> {
    const bytes = decoded(body, req.header("content-encoding"));
    for await (const file of filesIn(bytes, req.header("content-type") ?? "", req.query("path"))) {
      const path = resolvePath(file.path, user);
      if (file.path.endsWith("/")) throw invalid(`path is a directory: ${path}`);
      if (paths.has(path))
        throw invalid(`you cannot upload multiple files to the same path '${path}' in one upload request`);
      if (paths.add(path).size === 1) caller.note?.({ details: detailsOf({ path, user }) });
      yield { path, chunks: file.chunks };
    }
  }

  try {
    await writeFiles(
      caller,
      { ...actingIn(sandboxId, user), ...(metadata.length > 0 && { metadata }) },
      files(),
      (step) => autoResuming(caller, sandboxId, step),
    );
  } finally {
    if (paths.size > 1) caller.note?.({ details: { ...detailsOf({ path: [...paths], user }), files: paths.size } });
    // Lets go of the body, so that the rest of it can be discarded.
    await body.return(undefined);
  }
  const shown = metadata.length > 0 ? Object.fromEntries(metadata) : undefined;
  return [...paths].map((path) => ({
    name: path.slice(path.lastIndexOf("/") + 1),
    type: "file",
    path,
    metadata: shown,
  }));
}
