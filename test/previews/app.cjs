// The app that the tests run in a sandbox: HTTP and WebSocket on 3000, and smaller servers beside it.
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");
const net = require("node:net");
const { gzipSync } = require("node:zlib");
const { WebSocketServer } = require("ws");

const MiB = 1024 * 1024;
let flooded = 0;

const paths = {
  "/answer": (response, query) =>
    response.writeHead(Number(query.get("status") ?? 200), JSON.parse(query.get("headers") ?? "[]")).end(),
  "/page": (response) => response.setHeader("content-type", "text/html").end("<h1>the app</h1>"),
  "/gzip": (response) => response.setHeader("content-encoding", "gzip").end(gzipSync("squeezed")),
  "/open": (response) => response.write("first"),
  "/cut": (response) => response.write("half", () => response.destroy()),
  "/refuse": (response) => response.writeHead(413, { connection: "close" }).end("too much"),
  "/flooded": (response) => response.end(`${flooded}`),
  "/flood": async (response) => {
    for (flooded = 0; flooded < 96; flooded++) if (!response.write(Buffer.alloc(MiB))) await once(response, "drain");
    response.end();
  },
};

async function handle(request, response) {
  const { method, url, headers } = request;
  const { pathname, searchParams } = new URL(`http://app${url}`);
  if (paths[pathname]) return paths[pathname](response, searchParams);
  const hash = createHash("sha256");
  for await (const bytes of request) hash.update(bytes);
  response.end(JSON.stringify({ method, url, headers, sha256: hash.digest("hex") }));
}

const main = http.createServer(handle).listen(3000, "127.0.0.1");
new WebSocketServer({ server: main, path: "/socket" }).on("connection", (socket, { headers }) => {
  socket.send(JSON.stringify(headers));
  socket.on("message", (data, binary) =>
    `${data}` === "close" ? socket.close(4321, "adiós") : socket.send(data, { binary }),
  );
});

const servers = [
  main,
  http.createServer(handle).listen(3001, "::1"),
  http.createServer(handle).listen(3002, "0.0.0.0"),
  // It speaks first, and answers only once its input has ended.
  net
    .createServer({ allowHalfOpen: true }, (socket) => {
      const hash = createHash("sha256");
      socket.on("error", () => {}).write("hello\n");
      socket.on("data", (bytes) => hash.update(bytes)).on("end", () => socket.end(hash.digest("hex")));
    })
    .listen(4000, "127.0.0.1"),
  net.createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket)).listen(4001),
];
Promise.all(servers.map((server) => once(server, "listening"))).then(() => console.log("ready"));
