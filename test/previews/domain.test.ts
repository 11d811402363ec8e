import { expect, onTestFinished, test } from "vitest";
import { previewOrigin } from "../../src/previews/hosts.ts";
import { startStack } from "../support/stack.ts";
import { tenantWithStandIn } from "../support/stand-in.ts";
import { visit } from "./support.ts";

const originFor = (PREVIEW_DOMAIN, api) =>
  previewOrigin({ PREVIEW_DOMAIN }, new URL(api), { port: 80, sandboxId: "ID" });

test.for([
  [undefined, "http://127.0.0.1:8787", "http://80-ID.localhost:8787"],
  ["Previews.Test", "https://api.test", "https://80-ID.previews.test"],
  ["https://previews.test", "http://127.0.0.1:8787", "https://80-ID.previews.test"],
  ["previews.test:8443", "https://api.test", "https://80-ID.previews.test:8443"],
])("the domain %s and an API at %s give %s", ([domain, api, origin]) => {
  expect(originFor(domain, api)).toBe(origin);
});

test.for([undefined, "*.previews.test", "previews.test:99999"])("a deployment with the domain %s says so", (domain) => {
  expect(() => originFor(domain, "https://api.test")).toThrow("PREVIEW_DOMAIN");
});

test("over HTTPS the cookie is one that no other host can set", async () => {
  const stack = await startStack({ runner: false, previewDomain: "https://previews.test" });
  onTestFinished(stack.stop);
  const { api: tenant } = await tenantWithStandIn(stack);
  const box = await tenant.create();
  const { url, token } = await tenant.ok("POST", `${box.path}/previews`, { port: 3000 });
  const { origin, host, search } = new URL(url);
  expect(origin).toBe(`https://3000-${box.id}.previews.test`);
  const { headers } = await visit({ url: stack.url }, `/${search}`, { headers: { host, accept: "text/html" } });
  expect(headers.location).toBe(`${origin}/`);
  expect(headers["set-cookie"]).toEqual([`__Host-sandplane-preview=${token}; Path=/; HttpOnly; Secure; SameSite=Lax`]);
  const unprefixed = { host, cookie: `sandplane-preview=${token}` };
  expect((await visit({ url: stack.url }, "/", { headers: unprefixed })).status).toBe(401);
});
