import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import type { NewPreview } from "../../protocol/api/previews.ts";
import { PORT_LIMITS } from "../../protocol/ports.ts";
import { sha256, untilPrinted } from "../runner/observe.ts";
import { atOnce, stateOf, tally } from "../support/fixture.ts";
import { open, seen, socketTo, visit } from "./support.ts";

export function traffic(the) {
  let link: NewPreview;
  beforeAll(async () => {
    link = await the.preview();
  });
  const answer = (headers, status = 200) =>
    visit(link, `/answer?${new URLSearchParams({ status, headers: JSON.stringify(headers.flat()) })}`);

  test.for([3000, 3001, 3002])("reaches port %i, on 127.0.0.1, ::1 and any address in turn", async (port) => {
    const preview = await the.preview({ port });
    expect(preview.url).toMatch(`http://${port}-${the.box.id}.localhost:`);
    expect(await seen(preview, "//a%2Fb/%C3%A9?raw&x=a+b%20c", { headers: { "x-name": "kept" } })).toMatchObject({
      url: "//a%2Fb/%C3%A9?raw&x=a+b%20c",
      headers: { host: `localhost:${port}`, "x-forwarded-host": new URL(preview.url).host, "x-name": "kept" },
    });
  });

  test("passes a body whole, with a length or in chunks", async () => {
    const body = randomBytes(9_000_000);
    for (const [method, headers] of [["PUT"], ["DELETE", { "transfer-encoding": "chunked" }]])
      expect(await seen(link, "/", { method, headers, body })).toMatchObject({ method, sha256: sha256(body) });
    expect(await seen(link, "/", { method: "POST" })).toMatchObject({ sha256: sha256("") });
  });

  test("gives the answer of an app that refuses an upload unread", async () => {
    const refused = await visit(link, "/refuse", { method: "POST", body: Buffer.alloc(4_000_000) });
    expect(refused).toMatchObject({ status: 413, text: "too much" });
  });

  test.for([["on"], [{ allow: ["example.test"] }]])("reaches a sandbox whose network is %j", async ([network]) => {
    const box = await the.api.create({ network });
    await untilPrinted(
      the.api,
      await box.start("echo own >page; python3 -u -m http.server -b 127.0.0.1 3000"),
      "Serving",
    );
    expect((await visit(await the.preview({}, the.api, box), "/page")).text).toBe("own\n");
    await box.delete();
  });

  test("leaves an encoded body, a status and a length as they are", async () => {
    const { headers, bytes } = await visit(link, "/gzip", { headers: { "accept-encoding": "gzip" } });
    expect(`${gunzipSync(bytes)}`).toBe("squeezed");
    expect(headers).toMatchObject({ "content-encoding": "gzip", "content-length": `${bytes.length}` });
    for (const status of [204, 304, 404, 503]) {
      const got = await answer([["x-own", "yes"]], status);
      expect([got.status, got.headers["x-own"], got.headers["sandplane-error"]]).toEqual([status, "yes", undefined]);
    }
    const head = await visit(link, `/answer?headers=${encodeURI('["content-length","7"]')}`, { method: "HEAD" });
    expect(head.headers["content-length"]).toBe("7");
  });

  test("turns a redirect to the app's own address into one to the preview", async () => {
    const to = async (location) => (await answer([["location", location]], 302)).headers.location;
    expect(await to("http://localhost:3000/next?a")).toBe(`${new URL(link.url).origin}/next?a`);
    expect(await to("http://localhost:30001/")).toBe("http://localhost:30001/");
  });

  test("keeps an app's cookies to its own host, and its answers out of shared caches", async () => {
    const cookies = [
      "a=1; Domain=localhost; Path=/",
      "domain=2;dOmAiN =localhost",
      "sandplane-preview=x",
      "=sandplane-preview=x",
    ];
    const { headers } = await answer([
      ...cookies.map((cookie) => ["set-cookie", cookie]),
      ["clear-site-data", '"cookies"'],
      ["cache-control", "public, max-age=60"],
    ]);
    expect(headers["set-cookie"]).toEqual(["a=1; Path=/", "domain=2"]);
    expect(headers["clear-site-data"]).toBeUndefined();
    expect(headers["cache-control"]).toBe("max-age=60, private, no-transform");
  });

  test("streams an answer as it comes, and cuts one that the app cut", async () => {
    const response = await open(link, "/open");
    expect(`${await once(response, "data")}`).toBe("first");
    response.destroy();
    await expect(visit(link, "/cut")).rejects.toThrow();
  });

  test("holds the app back while the visitor does not read", async () => {
    const response = await open(link, "/flood");
    const written = [];
    await expect
      .poll(async () => written.unshift((await visit(link, "/flooded")).text) > 3 && new Set(written.slice(0, 4)).size)
      .toBe(1);
    expect(Number(written[0])).toBeLessThan(64);
    expect((await buffer(response)).length).toBe(96 * 2 ** 20);
  });

  test("serves more requests at once than a sandbox takes connections", async () => {
    expect(tally(await atOnce(PORT_LIMITS.connections + 20, () => visit(link)))).toEqual({ 200: 276 });
  });

  test("carries a WebSocket's subprotocol, messages and close", async () => {
    const { socket, closed } = await socketTo(link, ["chat", "other"]);
    expect(socket.protocol).toBe("chat");
    for (const message of ["\ufeffé", "", randomBytes(1_500_000)]) {
      socket.send(message);
      const [data, binary] = await once(socket, "message");
      expect([sha256(data), binary]).toEqual([sha256(message), typeof message !== "string"]);
    }
    socket.send("close");
    expect(await closed).toEqual([4321, "adiós"]);

    const leaving = await socketTo(link);
    leaving.socket.close(4000, "done");
    expect(await leaving.closed).toEqual([4000, "done"]);
    const large = await socketTo(link);
    large.socket.send(Buffer.alloc(PORT_LIMITS.messageBytes + 1));
    expect((await large.closed)[0]).toBe(1009);
    await expect(socketTo(link, [], "/elsewhere")).rejects.toThrow("400");
  });

  test("says that a port does not speak HTTP", async () => {
    const { status, text } = await visit(await the.preview({ port: 4000 }));
    expect([status, text]).toEqual([502, expect.stringContaining("no proper HTTP answer")]);
    expect((await answer([["content-length", `${2 ** 54}`]])).status).toBe(502);
  });

  test("says that nothing listens, starts a stopped sandbox, and leaves a paused or deleted one", async () => {
    const box = await the.api.create();
    const preview = await the.preview({}, the.api, box);
    await the.api.ok("POST", `${box.path}/stop`);
    expect((await visit({ url: preview.url })).status).toBe(401);
    expect(await stateOf(box)).toBe("stopped");
    expect(await visit(preview)).toMatchObject({
      status: 502,
      text: expect.stringContaining("nothing listens on port 3000"),
    });
    expect(await stateOf(box)).toBe("running");
    await the.api.ok("POST", `${box.path}/pause`);
    expect(await visit(preview)).toMatchObject({ status: 503, headers: { "sandplane-error": "sandbox_paused" } });
    await box.delete();
    expect((await visit(preview)).status).toBe(404);
  });
}
