import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createBrotliDecompress, createUnzip, createZstdDecompress } from "node:zlib";
import { type Bindings, Declined } from "./bindings.ts";
import { scrubFrames } from "./frames.ts";
import { headerPairs } from "./upstream.ts";

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
  ["zstd", createZstdDecompress],
]);
const OF_THE_CONNECTION = /^(connection|keep-alive|transfer-encoding|trailer|upgrade|alt-svc)$/i;
const OF_THE_ENCODING = /^content-(encoding|length|md5|digest)$/i;

const concealedHeaders = (answer: IncomingMessage, bindings: Bindings): Array<[string, string]> =>
  headerPairs(answer).map(([name, text]) => [bindings.scrubber.text(name), bindings.conceal(text)]);

/** The server was asked not to compress, and some do all the same. */
function decodersFor({ headers, statusCode }: IncomingMessage, method: string | undefined): Transform[] {
  if (method === "HEAD" || statusCode === 204 || statusCode === 304 || headers["content-length"] === "0") return [];
  const codings = `${headers["content-encoding"] ?? ""},${headers["transfer-encoding"] ?? ""}`
    .toLowerCase()
    .split(/[ ,]+/)
    .filter((name) => !["", "identity", "chunked"].includes(name));
  if (codings.length === 0) return [];
  const decoder = DECODERS.get(codings.join());
  if (decoder) return [decoder()];
  throw new Declined(502, "the server answered in an encoding that cannot be checked for secrets");
}

export async function passAnswer(answer: IncomingMessage, response: ServerResponse, bindings: Bindings): Promise<void> {
  const { scrubber } = bindings;
  const decoders = decodersFor(answer, response.req.method);
  const headers = concealedHeaders(answer, bindings).filter(
    ([name]) => !OF_THE_CONNECTION.test(name) && !(decoders.length > 0 && OF_THE_ENCODING.test(name)),
  );
  response.sendDate = false;
  response.writeHead(answer.statusCode ?? 502, scrubber.text(answer.statusMessage ?? ""), headers.flat());
  response.flushHeaders();
  await pipeline([answer, ...decoders, scrubber.stream(), response]);
}

export async function passWebSocket(
  answer: IncomingMessage,
  server: Duplex,
  client: Duplex,
  bindings: Bindings,
): Promise<void> {
  const lines = concealedHeaders(answer, bindings).map((pair) => pair.join(": "));
  client.write(["HTTP/1.1 101 Switching Protocols", ...lines, "", ""].join("\r\n"), "latin1");
  client.once("close", () => server.destroy());
  await Promise.all([pipeline(client, server), pipeline(server, scrubFrames(bindings.scrubber), client)]);
}
