import { spawnSync } from "node:child_process";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { digestOf } from "../../runners/daemon/images/manifest.ts";
import { makeCertificate } from "../sources/fixture.ts";
import type { Api } from "../support/api.ts";
import { atOnce } from "../support/fixture.ts";
import { pullSettings, startRegistry, type TestRegistry } from "../support/registry.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { draftsIn, type Front, LOGIN, refusedImage, runIn, startFront, storedIn, tryImage } from "./support.ts";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const basic = ({ username, password }) => `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
const saying = (text, code?) => refusedImage(expect.stringContaining(text), code);

let open: TestRegistry, locked: TestRegistry, front: Front, other: Front, unlisted: Front, secure: Front;
let stack: Stack, api: Api, secret: string;

/** Pushes an image of its own, and returns its reference by way of `front`. */
const publish = async (name, mark = name) =>
  (await open.push(name, { script: `echo ${mark} >mark` })).replace(open.host, front.host);
const markOf = async (client, image) => (await runIn(client, image, "cat /mark")).trim();
const blobRequests = () => front.seen.filter(({ url }) => url.includes("/blobs/"));

async function manifestOf(registry, path) {
  const headers = { accept: MANIFEST, authorization: basic(LOGIN) };
  return (await fetch(`http://${registry.host}/v2/${path}`, { headers })).text();
}

async function loggedIn(host, login = LOGIN) {
  const tenant = await stack.addTenant();
  const { token } = await stack.admin.ok("POST", "/v1/tokens", {
    name: "m",
    tenantId: tenant.tenantId,
    scopes: ["manage"],
  });
  const logins = (method, body?) =>
    tenant.send(method, `/v1/registries/${host}`, body, { authorization: `Bearer ${token}` });
  expect((await logins("PUT", login)).status).toBe(200);
  return { ...tenant, logins };
}

beforeAll(async () => {
  [open, locked] = await Promise.all([startRegistry(), startRegistry({ login: LOGIN })]);
  [front, other, unlisted] = await atOnce(3, () => startFront(open.host));
  secret = await locked.push("team/secret:1", { script: "echo secret >mark" });
  await publish("plain:1");
  const tls = makeCertificate(open.folder);
  secure = await startFront(open.host, { tls });
  const env = { ...pullSettings(locked.host, front.host, other.host), NODE_EXTRA_CA_CERTS: tls.path };
  stack = await startStack({ runner: { env } });
  api = stack.api;
}, 120_000);
afterEach(() => {
  for (const each of [front, other, unlisted]) each.reset();
});
afterAll(() => Promise.all([stack, open, locked, front, other, unlisted, secure].map((each) => each?.stop())));

test("a registry that is not listed for plain HTTP is reached by TLS, and must have a trusted certificate", async () => {
  expect(await markOf(api, `${secure.host}/plain:1`)).toBe("plain:1");
  const stranger = await startFront(open.host, { tls: makeCertificate(locked.folder) });
  expect(await tryImage(api, `${stranger.host}/plain:1`).finally(stranger.stop)).toMatchObject(saying("certificate"));
});

describe("the cache", () => {
  test("creates at once share one pull, and later ones, by any tenant and after a restart, ask no registry", async () => {
    const image = await publish("shared:1");
    expect(await atOnce(3, () => markOf(api, image))).toEqual(Array(3).fill("shared:1"));
    expect(front.seen).toHaveLength(3);
    await stack.runner.kill();
    await stack.runner.start();
    expect(await markOf(await stack.addTenant(), image)).toBe("shared:1");
    expect(front.seen).toHaveLength(3);
  });

  test("a list of manifests gives the one for this host, and a known digest fetches no blob again", async () => {
    await markOf(api, `${front.host}/plain:1`);
    const digest = digestOf(await manifestOf(open, "plain/manifests/1"));
    const entry = (architecture, digest) => ({ digest, size: 1, platform: { os: "linux", architecture } });
    const manifests = [entry("s390x", digestOf("")), entry("amd64", digest), entry("arm64", digest)];
    front.seen = [];
    front.intercept = ({ url }, reply) => url.endsWith("/multi") && reply.end(JSON.stringify({ manifests }));
    expect(await markOf(api, `${front.host}/plain:multi`)).toBe("plain:1");
    expect(await markOf(api, `${front.host}/plain@${digest}`)).toBe("plain:1");
    expect(blobRequests()).toEqual([]);
  });

  test("a daemon that is killed during a pull leaves no hit, and the next one pulls it whole", async () => {
    const image = await publish("killed:1");
    const before = storedIn(stack.runner);
    front.intercept = () => blobRequests().length > 1;
    await api.ok("POST", "/v1/sandboxes", { image, wait: false }).then(async ({ id }) => {
      await expect.poll(blobRequests, { timeout: 20_000 }).toHaveLength(2);
      await stack.runner.kill();
      await api.handle(id).delete();
    });
    expect(storedIn(stack.runner)).toEqual(before);
    front.reset();
    await stack.runner.start();
    expect(await markOf(api, image)).toBe("killed:1");
  });

  test("deleting the only sandbox that waits for a pull ends the pull", async () => {
    const before = draftsIn(stack.runner);
    front.intercept = ({ url }) => url.includes("/blobs/");
    const { id } = await api.ok("POST", "/v1/sandboxes", { image: await publish("left:1"), wait: false });
    await expect.poll(blobRequests, { timeout: 20_000 }).toHaveLength(1);
    await api.handle(id).delete();
    await expect
      .poll(() => draftsIn(stack.runner).filter((name) => !before.includes(name)), { timeout: 20_000 })
      .toEqual([]);
  });
});

describe("a failed pull", () => {
  test("says that the image was not found", async () => {
    expect(await tryImage(api, `${front.host}/nothing:1`)).toMatchObject(saying("was not found"));
  });

  test("says that a blob or a manifest is not the one named", async () => {
    const image = await publish("changed:1");
    const { config } = JSON.parse(await manifestOf(open, "changed/manifests/1"));
    front.intercept = ({ url }, reply) => url.includes("sha256:") && reply.end(Buffer.alloc(config.size));
    expect(await tryImage(api, image)).toMatchObject(saying("its sha256 is"));
    expect(await tryImage(api, `${front.host}/changed@${digestOf("")}`)).toMatchObject(saying("another manifest"));
  });

  test("says that a manifest is malformed", async () => {
    const body = JSON.stringify({ config: { digest: "sha256:../../x", size: 1 }, layers: [] });
    front.intercept = (_, reply) => reply.end(body);
    expect(await tryImage(api, `${front.host}/odd:1`)).toMatchObject(saying("config.digest"));
  });

  test("names the setting for a registry without TLS, and for a redirect to one", async () => {
    expect(await tryImage(api, `${unlisted.host}/plain:1`)).toMatchObject(saying("images.plainHttp"));
    front.intercept = ({ url }, reply) => reply.writeHead(307, { location: `http://${unlisted.host}${url}` }).end();
    expect(await tryImage(api, `${front.host}/plain:2`)).toMatchObject(saying("images.plainHttp", "forbidden"));
    expect(unlisted.seen).toEqual([]);
  });

  test("names the setting for a registry, a redirect or a token service at a private address", async () => {
    const closed = await startFront(open.host, { host: "127.0.0.2" });
    const refused = saying("sources.allowedAddresses", "forbidden");
    expect(await tryImage(api, `${closed.host}/plain:1`)).toMatchObject(refused);
    front.intercept = (_, reply) => reply.writeHead(307, { location: `https://${closed.host}/` }).end();
    expect(await tryImage(api, `${front.host}/plain:2`)).toMatchObject(refused);
    front.intercept = (_, reply) =>
      reply.writeHead(401, { "www-authenticate": `Bearer realm="https://${closed.host}/"` }).end();
    expect(await tryImage(api, `${front.host}/plain:2`)).toMatchObject(refused);
    closed.stop();
  });
});

describe("a tenant's login", () => {
  test("opens an image to that tenant alone, until it is removed or changed", async () => {
    const alice = await loggedIn(locked.host);
    expect(await markOf(alice, secret)).toBe("secret");
    const byDigest = `${locked.host}/team/secret@${digestOf(await manifestOf(locked, "team/secret/manifests/1"))}`;
    expect(await markOf(alice, byDigest)).toBe("secret");
    const guesser = await loggedIn(locked.host, { ...LOGIN, password: "a guess" });
    for (const image of [secret, byDigest]) {
      expect(await tryImage(api, image)).toMatchObject(saying("needs a login"));
      expect(await tryImage(guesser, image)).toMatchObject(saying("was refused"));
    }
    await alice.logins("DELETE");
    expect(await tryImage(alice, secret)).toMatchObject(saying("needs a login"));
    await alice.logins("PUT", { ...LOGIN, password: "another" });
    expect(await tryImage(alice, secret)).toMatchObject(saying("was refused"));
  });

  test("is not replaced by a copy of the manifest, and a second holder fetches the blobs but shares the files", async () => {
    await markOf(await loggedIn(locked.host), secret);
    const before = storedIn(stack.runner);
    const manifest = await manifestOf(locked, "team/secret/manifests/1");
    front.intercept = ({ url }, reply) => url.includes("/manifests/") && reply.end(manifest);
    expect(await tryImage(api, `${front.host}/team/secret:1`)).toMatchObject(saying("was not found"));
    const fetched = () => locked.requests().filter((path) => path.includes("/blobs/")).length;
    const earlier = fetched();
    expect(await markOf(await loggedIn(locked.host), secret)).toBe("secret");
    await expect.poll(fetched).toBe(earlier + 2);
    expect(storedIn(stack.runner)).toEqual(before);
  });

  test("buys a token, again when that runs out, and neither follows a redirect to another origin", async () => {
    const image = await publish("token:1");
    let issued = 0;
    front.intercept = ({ url, headers }, reply) => {
      if (url.startsWith("/token")) return reply.end(JSON.stringify({ access_token: `t${++issued}` }));
      const challenge = `Bearer realm="http://${front.host}/token",service="a, b",scope="ignored"`;
      if (headers.authorization !== (url.includes("/blobs/") ? "Bearer t2" : "Bearer t1")) {
        return reply.writeHead(401, { "www-authenticate": challenge }).end();
      }
      return reply.writeHead(307, { location: `http://${other.host}${url}` }).end();
    };
    expect(await markOf(await loggedIn(front.host), image)).toBe("token:1");
    const asked = { url: "/token?service=a%2C+b&scope=repository%3Atoken%3Apull", authorization: basic(LOGIN) };
    expect(front.seen.filter(({ url }) => url.startsWith("/token"))).toEqual([asked, asked]);
    expect(other.seen.map(({ authorization }) => authorization)).toEqual(Array(3).fill(undefined));
  });

  test("is in no file of the runner and not in its log, and its images are not among the offers", async () => {
    await markOf(await loggedIn(locked.host), secret);
    const spellings = [LOGIN.password, basic(LOGIN).slice(6)];
    const search = ["-rlF", "--exclude=disk.ext4", ...spellings.flatMap((each) => ["-e", each]), stack.runner.base];
    expect(spawnSync("grep", search, { encoding: "utf8" }).stdout).toBe("");
    for (const each of spellings) expect(stack.runner.log).not.toContain(each);
    expect(JSON.stringify(await api.ok("GET", "/v1/runners"))).not.toContain("secret");
  });
});
