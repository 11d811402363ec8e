import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy on loopback for a runner to dial through, which can break its link as a network does. */
export async function startLinkProxy(target: string) {
  const { hostname, port } = new URL(target);
  const pairs = new Set();
  let refusing = false;
  let connections = 0;
  let lagMs = 0;

  const server = createServer((near) => {
    if (refusing) return near.destroy();
    connections++;
    const pair = { ends: [near, connect(Number(port), hostname)], silent: false };
    pairs.add(pair);
    for (const [from, to] of [pair.ends, pair.ends.toReversed()]) {
      from.setNoDelay();
      from.on("error", () => {});
      from.on("data", (bytes) => pair.silent || setTimeout(() => to.write(bytes), lagMs));
      from.on("close", () => pair.silent || setTimeout(() => to.end(), lagMs));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const cut = () => {
    for (const { ends } of pairs) for (const end of ends) end.destroy();
    pairs.clear();
  };

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    connections: () => connections,
    cut,
    /** Open connections lose every byte from now on, and neither side sees them close. */
    blackHole() {
      for (const pair of pairs) pair.silent = true;
    },
    /** Delays every byte, each way. */
    lag(ms: number) {
      lagMs = ms;
    },
    /** Whether new connections are refused. */
    refuse(value: boolean) {
      refusing = value;
    },
    close() {
      server.close();
      cut();
    },
  };
}

export type LinkProxy = Awaited<ReturnType<typeof startLinkProxy>>;

/** A tenant whose one real runner dials through a proxy. */
export async function tenantBehindProxy(stack, user, quota = {}) {
  const [api, proxy] = [await stack.addTenant(quota), await startLinkProxy(stack.url)];
  const runner = await stack.addRunner({ ...user, url: proxy.url, register: { tenantId: api.tenantId } });
  return { api, proxy, runner };
}
