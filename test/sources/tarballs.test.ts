import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import type { Api } from "../support/api.ts";
import { NOTHING_USED, refusal, usedBy, useStack } from "../support/fixture.ts";
import type { TestRunner } from "../support/runner.ts";
import { redirectTo, serve, sha256 } from "./fixture.ts";
import { basic } from "./git-server.ts";
import { ALLOW_LOOPBACK } from "./http-server.ts";

const stack = useStack();
const random = randomBytes(2_000_000);
let runner: TestRunner;
let tenant: Api;

const tar = (...args: string[]) => execFileSync("tar", ["-c", "-C", stack.folder, ...args], { maxBuffer: 2 ** 28 });
const create = (tarball, more = {}) => tenant.send("POST", "/v1/sandboxes", { seed: { tarball }, ...more });
const failed = (text: string) =>
  refusal(422, "source_failed", { field: "seed.tarball", message: expect.stringContaining(text) });

async function hashIn({ body }, path: string) {
  const sandbox = tenant.handle(body.id);
  const { stdout } = await sandbox.exec(`sha256sum <${path}`);
  await sandbox.delete();
  return stdout.slice(0, 64);
}

beforeAll(async () => {
  runner = await stack.addRunner({ env: ALLOW_LOOPBACK });
  tenant = await stack.addTenant();
  mkdirSync(join(stack.folder, "project"));
  writeFileSync(join(stack.folder, "project/random"), random);
});

it("unpacks an inline tarball, plain or gzip", async () => {
  expect(await hashIn(await create({ base64: tar("project").toString("base64") }), "project/random")).toBe(
    sha256(random),
  );
  const base64 = tar("-z", "project").toString("base64");
  expect(await hashIn(await create({ base64, stripComponents: 1 }), "random")).toBe(sha256(random));
});

it("unpacks one later, into a folder", async () => {
  const sandbox = await tenant.create();
  await tenant.ok("POST", `${sandbox.path}/seed`, {
    tarball: { base64: tar("project").toString("base64") },
    path: "a/b",
  });
  expect(await hashIn({ body: sandbox }, "a/b/project/random")).toBe(sha256(random));
});

it("fetches one by URL, and keeps the URL's userinfo from a redirect's other origin", async () => {
  const store = await serve((_, response) => response.end(tar("-z", "project")));
  const front = await serve(redirectTo(store.url));
  const url = `${front.url.replace("//", "//me:p%40ss@")}/a.tgz?signature=1`;
  expect(await hashIn(await create({ url }), "project/random")).toBe(sha256(random));
  expect(front.seen.requests[0].headers.authorization).toBe(basic({ username: "me", password: "p@ss" }));
  expect(store.seen.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
    ["/a.tgz?signature=1", undefined],
  ]);
});

it("fails the create for what is no tarball, escapes, or is too large, and frees the quota", async () => {
  expect(await create({ base64: random.toString("base64") })).toMatchObject(failed("could not"));
  const escaping = tar("-P", "--transform", "s,^,../,", "project/random").toString("base64");
  expect(await create({ base64: escaping })).toMatchObject(failed("../project/random"));
  writeFileSync(join(stack.folder, "ones"), Buffer.alloc(80 * 2 ** 20, 1));
  const { body } = await create({ base64: tar("-z", "ones").toString("base64") }, { limits: { diskMb: 64 } });
  expect(body.error).toMatchObject({ code: expect.stringMatching(/too_large|disk_full/), field: "seed.tarball" });
  expect(await usedBy(tenant)).toMatchObject(NOTHING_USED);
});

it("names what a server did wrong, without the URL's secrets", async () => {
  const whole = tar("project");
  const server = await serve(({ url }, response) => {
    if (url.startsWith("/loop")) response.writeHead(302, { location: url }).end();
    else if (url.startsWith("/cut")) response.write(whole.subarray(0, 1_000_000), () => response.destroy());
    else if (url.startsWith("/stalled")) response.write(random.subarray(0, 20_000));
    else response.writeHead(404).end();
  });
  const causes = { loop: "more than 10 times", cut: "was cut", stalled: "/stalled", missing: "HTTP 404" };
  for (const [path, cause] of Object.entries(causes)) {
    const answer = await create({ url: `${server.url.replace("//", "//me:hush@")}/${path}?key=hush` });
    expect(answer).toMatchObject(failed(cause));
    expect(JSON.stringify(answer) + runner.log).not.toContain("hush");
  }
  await expect.poll(() => server.seen.open).toBe(0);
});

it("connects to no private address that is not listed, and follows no redirect to a file", async () => {
  const unlisted = await serve((_, response) => response.end(), { host: "127.0.0.2" });
  const [toUnlisted, toFile] = [
    await serve(redirectTo(unlisted.url)),
    await serve(redirectTo(`file://${stack.folder}`)),
  ];
  for (const { url } of [unlisted, toUnlisted, toFile]) {
    expect(await create({ url })).toMatchObject(refusal(403, "forbidden", { field: "seed.tarball" }));
  }
  expect(unlisted.seen.connections).toBe(0);
});

it("hangs up on a slow server when the sandbox is deleted, and answers the seed's caller", async () => {
  const slow = await serve((_, response) => response.write(tar("project").subarray(0, 5000)));
  const sandbox = await tenant.create();
  const seeding = tenant.send("POST", `${sandbox.path}/seed`, { tarball: { url: slow.url } });
  await expect.poll(() => slow.seen.requests.length).toBe(1);
  await sandbox.delete();
  expect(await seeding).toMatchObject(refusal(409, "conflict"));
  await expect.poll(() => slow.seen.open).toBe(0);
});

it("by default refuses loopback, however it is spelt, and every artifact", async () => {
  const other = await stack.addTenant();
  await stack.addRunner({ register: { tenantId: other.tenantId } });
  const server = await serve((_, response) => response.end());
  const urls = ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"].map((host) =>
    server.url.replace("127.0.0.1", host),
  );
  const requests = [
    ...urls.flatMap((url) => [{ seed: { tarball: { url } } }, { seed: { git: { url } } }]),
    { artifacts: [{ name: "a", url: server.url, sha256: sha256(random), size: random.length }] },
  ];
  for (const request of requests) {
    expect(await other.send("POST", "/v1/sandboxes", request)).toMatchObject(refusal(403, "forbidden"));
  }
  expect(server.seen.connections).toBe(0);
});
