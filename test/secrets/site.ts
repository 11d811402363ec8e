import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { WebSocketServer } from "ws";

const COMPRESS = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync, zstd: zstdCompressSync, odd: String };
export const COMMIT = "1".repeat(40);
export const MEGABYTE = Buffer.alloc(2 ** 20, "0123456789abcdef");

/** A careless API, which writes back whatever it is sent. `seen` has its requests. */
export function carelessSite() {
  const seen = [];
  const events = Promise.withResolvers();
  const note = ({ url, headers, socket }) => {
    const each = { url, headers, socket, encrypted: socket.encrypted === true, body: "" };
    seen.push(each);
    return each;
  };

  async function handle(request, response) {
    const noted = note(request);
    const { pathname, searchParams } = new URL(request.url, "http://site");
    const { authorization = "" } = request.headers;
    if (pathname === "/upload") {
      const hash = createHash("md5");
      for await (const chunk of request) hash.update(chunk);
      return response.end(hash.digest("hex"));
    }
    request.on("data", (chunk) => {
      noted.body += chunk;
    });
    await new Promise((resolve) => request.on("end", resolve));
    if (pathname === "/download") return Readable.from(Array(32).fill(MEGABYTE)).pipe(response);
    if (pathname === "/repo.git/info/refs") {
      if (!authorization) return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      return response.end(`${COMMIT}\trefs/heads/main\n`);
    }
    if (pathname === "/redirect")
      return response
        .writeHead(302, {
          location: `https://${searchParams.get("to")}/landed?key=${encodeURIComponent(searchParams.get("key"))}`,
        })
        .end();
    if (pathname === "/events") {
      response.write("data: first\n\n");
      return events.promise.then(() => response.end("data: last\n\n"));
    }
    if (pathname === "/release") events.resolve(null);
    if (pathname === "/drip") {
      for (const piece of authorization.match(/.{1,7}/g)) await sleep(5, response.write(piece));
      return response.end();
    }
    if (pathname === "/hang-up") response.on("finish", () => request.socket.end());
    const echo = JSON.stringify({ url: request.url, headers: request.headers });
    const coding = searchParams.get("coding");
    const body = coding ? COMPRESS[coding](echo) : echo;
    const headers = {
      "x-echo": authorization,
      "content-length": body.length,
      ...(coding && { "content-encoding": coding }),
    };
    response.writeHead(200, `OK ${authorization}`, headers).end(body);
  }

  const sockets = new WebSocketServer({ noServer: true, perMessageDeflate: { threshold: 0 } });
  function upgrade(request, socket, head) {
    note(request);
    const key = new URL(request.url, "http://site").searchParams.get("key");
    if (!key) return socket.end("HTTP/1.1 401 Unauthorized\r\ncontent-length: 6\r\n\r\nno key");
    sockets.handleUpgrade(request, socket, head, (client) =>
      client
        .on("error", () => {})
        .on("message", (text) => {
          client.send(`${text} ${key.slice(0, 9)}`, { fin: false });
          client.send(key.slice(9));
        }),
    );
  }

  return { seen, handle, upgrade };
}
