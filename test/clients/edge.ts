import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { onTestFinished } from "vitest";

export const BODY_LIMIT = 100_000_000;

/**
 * A loopback proxy that, like Cloudflare's edge, refuses a body past 100 MB. A rule is `{ request: RegExp, times }` with
 * one of: `cutRequest`, after so many bytes; `endAnswer`, cleanly, after so many; or `answer`, a body of its own.
 */
export async function startEdge(target) {
  const edge = { rules: [], cuts: 0 };
  const server = createServer((request, response) => {
    const line = `${request.method} ${request.url}`;
    const rule = edge.rules.find((rule) => rule.times > 0 && rule.request.test(line)) ?? {};
    rule.times--;
    if (rule.answer) return response.end(rule.answer);
    if (Number(request.headers["content-length"]) > BODY_LIMIT) return response.writeHead(413).end("too large");

    const { method, headers } = request;
    const upstream = forward(target + request.url, { method, headers }, (answer) => {
      answer.on("error", () => response.destroy());
      if (rule.endAnswer === undefined) return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      answer.toArray().then((chunks) => {
        edge.cuts++;
        response.end(Buffer.concat(chunks).subarray(0, rule.endAnswer));
      });
    });
    upstream.on("error", () => response.destroy());
    response.on("close", () => response.writableFinished || upstream.destroy());
    let size = 0;
    request.on("data", (bytes) => {
      size += bytes.length;
      if (request.socket.destroyed || size <= Math.min(BODY_LIMIT, rule.cutRequest ?? Infinity)) return;
      edge.cuts++;
      request.socket.destroy();
    });
    request.pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return Object.assign(edge, { url: `http://127.0.0.1:${server.address().port}` });
}
