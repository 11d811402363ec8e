import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { PORT_LIMITS } from "../../protocol/ports.ts";
import { mint, team } from "../policy/support.ts";
import { atOnce, refusal, tally } from "../support/fixture.ts";
import { open, seen, socketTo, visit } from "./support.ts";

const NAVIGATING = { "sec-fetch-mode": "navigate" };

export function access(the) {
  const statusOf = async (...args) => (await visit(...args)).status;

  test("a private preview takes only its own token, in either header or the query", async () => {
    const [{ url, token }, otherPort] = await Promise.all([the.preview(), the.preview({ port: 3002 })]);
    const box = await the.api.create();
    const otherBox = await the.preview({}, the.api, box);
    for (const wrong of [undefined, "nonsense", otherPort.token, otherBox.token, the.stack.token])
      expect(await statusOf({ url, token: wrong })).toBe(401);
    expect(await statusOf({ url }, "/", { headers: { authorization: `Bearer ${the.stack.adminToken}` } })).toBe(401);
    expect(await statusOf({ url }, "/", { headers: { "E2B-Traffic-Access-Token": token } })).toBe(200);
    expect((await seen({ url }, `/a?raw&sandplane_preview=${token}&b=%20`)).url).toBe("/a?raw&b=%20");
    const asApiToken = { headers: { authorization: `Bearer ${token}` } };
    expect((await the.api.raw("GET", the.box.path, asApiToken)).status).toBe(401);
    await box.delete();
  });

  test("a link trades for a host-only cookie, and never redirects elsewhere", async () => {
    const { url, token } = await the.preview();
    const { status, headers } = await visit({ url }, `//example.test/?sandplane_preview=${token}`, {
      headers: NAVIGATING,
    });
    expect([status, headers.location]).toEqual([303, `${new URL(url).origin}//example.test/`]);
    expect(headers["set-cookie"]).toEqual([`sandplane-preview=${token}; Path=/; HttpOnly; SameSite=Lax`]);
    const from = (origin) =>
      statusOf({ url }, "/", { method: "POST", headers: { cookie: `sandplane-preview=${token}`, origin } });
    expect(await from(new URL(url).origin)).toBe(200);
    expect(await from(new URL(url).origin.replace("3000", "5173"))).toBe(200);
    for (const origin of [`http://3000-sb${"0".repeat(23)}.localhost`, the.stack.url, "null"])
      expect(await from(origin)).toBe(401);
  });

  test("no credential of ours reaches the app, and its own do", async () => {
    const link = await the.preview();
    for (const secret of [the.stack.token, the.stack.adminToken]) {
      const { headers } = await seen(link, "/", {
        headers: {
          authorization: `Bearer ${secret}`,
          "x-api-key": secret,
          cookie: `own=1; sandplane-preview=${link.token}; too=2`,
          referer: link.url,
          "x-forwarded-host": "forged",
        },
      });
      expect(JSON.stringify(headers)).not.toMatch(/sp[a-z]?_|forged/);
      expect(headers.cookie).toBe("own=1; too=2");
    }
    const own = { authorization: "Bearer the-app's" };
    expect((await seen(link, "/", { headers: own })).headers).toMatchObject(own);
    const { headers } = await socketTo(link, ["chat", "sandplane.token.c2VjcmV0"]);
    expect(headers["sec-websocket-protocol"]).toBe("chat");
  });

  test("a preview's host never serves the API, nor the API's a preview", async () => {
    const link = await the.preview();
    const { host, port } = new URL(link.url);
    const headers = { authorization: `Bearer ${the.stack.token}` };
    expect((await seen(link, "/v1/sandboxes", { headers })).url).toBe("/v1/sandboxes");
    for (const near of [
      `0${host}`,
      `a.${host}`,
      host.replace("localhost", "example.test"),
      host.replace("3000", "70000"),
    ]) {
      const answer = await visit(link, "/v1/sandboxes", { headers: { ...headers, host: near } });
      expect(answer.text).toMatch(/^Sandplane preview: (there is no preview|previews are not set up)/);
    }
    const onApi = await visit({ ...link, url: `http://localhost:${port}` }, "/page", {
      headers: { "x-forwarded-host": host },
    });
    expect([onApi.status, onApi.text]).toEqual([404, expect.stringContaining("no route")]);
  });

  test("a public preview needs no token until it is revoked, and a list shows no token", async () => {
    const { id, url } = await the.preview({ port: 3001, public: true });
    expect([new URL(url).search, await statusOf({ url })]).toEqual(["", 200]);
    expect(await statusOf({ url: url.replace("3001", "3000") })).toBe(401);
    const listed = async () => JSON.stringify(await the.api.ok("GET", `${the.box.path}/previews`));
    expect(await listed()).toContain(id);
    expect(await listed()).not.toContain("spv_");
    await the.api.ok("DELETE", `${the.box.path}/previews/${id}`);
    expect(await statusOf({ url })).toBe(401);
    expect(await listed()).not.toContain(id);
  });

  test("expiry, revocation and the end of its token each end a link and all that is open through it", async () => {
    const parent = await mint(the.api);
    const links = [
      await the.preview(),
      await the.preview({}, await mint(parent)),
      await the.preview({ expiresInMs: 3000 }),
    ];
    const opened = await Promise.all(links.map(async (link) => [await socketTo(link), await open(link, "/open")]));
    const cut = opened.map(([, response]) => expect(buffer(response)).rejects.toThrow());
    await the.api.ok("DELETE", `${the.box.path}/previews/${links[0].id}`);
    await the.api.ok("DELETE", `/v1/tokens/${parent.id}`);
    for (const [{ closed }] of opened) expect((await closed)[0]).toBe(1008);
    await Promise.all(cut);
    for (const link of links)
      expect(await visit(link)).toMatchObject({ status: 401, text: expect.stringContaining("expired") });
    const brief = await mint(the.api, { expiresInMs: 60_000 });
    expect((await the.preview({}, brief)).expiresAt).toBe(brief.expiresAt);
  });

  test("approving a private preview does not approve a public one", async () => {
    const { agent, decide } = await team(the.stack);
    const box = await agent.create({ tier: "read_only" });
    const ask = (fields) => agent.send("POST", `${box.path}/previews`, { port: 3000, ...fields });
    await decide(await ask(), "approve");
    expect(await ask({ public: true })).toMatchObject(refusal(403, "approval_required"));
    expect((await ask()).status).toBe(201);
    expect(await ask()).toMatchObject(refusal(403, "approval_required"));
    await box.delete();
  });

  test("a sandbox that runs only tools has no previews and no forwards", async () => {
    const { agent, boss } = await team(the.stack);
    await boss.ok("PUT", "/v1/profiles/tools", { tools: { list: { argv: ["ls"] } } });
    const box = await agent.create({ profile: "tools" });
    expect(await agent.send("POST", `${box.path}/previews`, { port: 80 })).toMatchObject(
      refusal(403, "profile_locked"),
    );
    expect(await agent.send("GET", `${box.path}/ports/80/forward`)).toMatchObject(refusal(403, "profile_locked"));
    await box.delete();
  });

  test("ports and the number of previews are bounded", async () => {
    const box = await the.api.create();
    const make = (port) => the.api.send("POST", `${box.path}/previews`, { port });
    for (const port of [0, 65_536, "http"]) {
      expect(await make(port)).toMatchObject(refusal(400, "invalid", { field: "port" }));
      expect(await the.api.send("GET", `${box.path}/ports/${port}/forward`)).toMatchObject(
        refusal(400, "invalid", { field: "port" }),
      );
    }
    expect(tally(await atOnce(PORT_LIMITS.previews + 2, () => make(80)))).toEqual({ 201: 100, 429: 2 });
    await box.delete();
  });
}
