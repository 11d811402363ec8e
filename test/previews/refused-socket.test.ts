import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { TunnelChannel } from "../../protocol/tunnel.ts";
import { passSocket } from "../../runners/daemon/ports/socket.ts";

// The calls are stand-ins, because the visitor's credit has to run out at the answer's last byte.
test("an app may refuse a WebSocket and reset its connection while the visitor is still reading", async () => {
  const answer = "HTTP/1.1 403 Forbidden\r\ncontent-length: 2\r\n\r\nno";
  const chunks = [
    { channel: TunnelChannel.opened, bytes: Buffer.of(1) },
    { channel: TunnelChannel.data, bytes: Buffer.from(answer) },
  ];
  const [reset, credit] = [Promise.withResolvers(), Promise.withResolvers()];
  const connection = { read: async () => chunks.shift() ?? reset.promise, send: async () => {}, cancel() {} };
  const sent = [];
  const visitor = {
    async send(_, bytes) {
      sent.push(`${Buffer.from(bytes)}`);
      if (sent.at(-1) === "no") await credit.promise;
    },
  };
  const passed = passSocket(visitor, connection, { port: 3000, method: "GET", path: "/", headers: {} });
  await expect.poll(() => sent).toContain("no");
  reset.reject(new Error("the connection was reset"));
  await turn();
  credit.resolve(null);
  await expect(passed).resolves.toBeUndefined();
});
