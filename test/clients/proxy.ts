import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * A TCP proxy on loopback that breaks the answers to chosen requests, after the server has acted on them.
 * A rule is `{ request: RegExp, after: bytes of the answer to let through, times }`.
 */
export async function startProxy(target) {
  const { hostname, port } = new URL(target);
  const sockets = new Set();
  const proxy = {
    rules: [],
    /** The first line of each request so far. */
    requests: [],
    cuts: 0,
    cutAll() {
      for (const socket of sockets) socket.destroy();
    },
    count: (pattern) => proxy.requests.filter((line) => pattern.test(line)).length,
  };

  const server = createServer((client) => {
    const upstream = connect(Number(port), hostname);
    let allowance = Infinity;
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.setNoDelay();
      socket.on("error", () => {});
      socket.on("close", () => sockets.delete(socket));
    }
    client.on("close", () => upstream.destroy());
    upstream.on("close", () => client.end());
    client.on("data", (bytes) => {
      const line = /^[A-Z]+ \/v1\/\S*/.exec(bytes.toString("latin1", 0, 500))?.[0];
      if (!line) return;
      proxy.requests.push(line);
      const rule = proxy.rules.find((rule) => rule.times > 0 && rule.request.test(line));
      if (rule) rule.times--;
      allowance = rule ? (rule.after ?? 0) : Infinity;
    });
    client.pipe(upstream);
    upstream.on("data", (bytes) => {
      if (bytes.length > allowance) {
        proxy.cuts++;
        client.end(bytes.subarray(0, allowance));
        upstream.destroy();
      } else if (!client.write(bytes)) {
        upstream.pause();
        client.once("drain", () => upstream.resume());
      }
      allowance -= bytes.length;
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return Object.assign(proxy, {
    url: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.close();
      proxy.cutAll();
    },
  });
}
