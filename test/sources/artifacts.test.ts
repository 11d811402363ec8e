import { randomBytes } from "node:crypto";
import { chmodSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { ArtifactCache } from "../../runners/daemon/fetching/cache.ts";
import type { Api } from "../support/api.ts";
import { atOnce, describeBothUsers, NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import type { TestRunner } from "../support/runner.ts";
import { filesHolding, makeCertificate, redirectTo, serve, sha256 } from "./fixture.ts";
import { ALLOW_LOOPBACK } from "./http-server.ts";

const SIZE = 3_000_000;
const ENV = { ...ALLOW_LOOPBACK, SANDPLANE__ARTIFACTS__ALLOWED_HOSTS: "127.0.0.1,127.0.0.2" };
const stack = useStack();

function sendRange(bytes: Buffer, { headers }, response, most = bytes.length) {
  const from = Number(/\d+/.exec(headers.range ?? "0")[0]);
  const range = headers.range && { "content-range": `bytes ${from}-${bytes.length - 1}/${bytes.length}` };
  response.writeHead(range ? 206 : 200, { ...range, "content-length": bytes.length - from });
  if (from + most >= bytes.length) response.end(bytes.subarray(from));
  else response.write(bytes.subarray(from, from + most), () => response.socket.end());
}

/** New random bytes, on a server of their own. */
async function offer(handle = sendRange, ...serverOptions) {
  const bytes = randomBytes(SIZE);
  const server = await serve((request, response) => handle(bytes, request, response), ...serverOptions);
  const artifact = { name: "model.bin", url: `${server.url}/model?key=hush`, sha256: sha256(bytes), size: SIZE };
  const ranges = () => server.seen.requests.map(({ headers }) => headers.range);
  return { ...server, artifact, ranges };
}

const hashIn = async (sandbox) => (await sandbox.exec("sha256sum </artifacts/model.bin")).stdout.slice(0, 64);

function cached(runner, { sha256 }) {
  const folder = join(runner.base, "artifacts");
  return readdirSync(folder).flatMap((name) => (name.includes(sha256) ? [join(folder, name)] : []));
}

describeBothUsers(({ ordinary }) => {
  it("gives a sandbox a file that it cannot change, also after a stop and in a fork", async ({ onTestFinished }) => {
    const tenant = await stack.addTenant();
    await stack.addRunner({ ordinary, env: ENV, register: { tenantId: tenant.tenantId } });
    const { artifact, ranges } = await offer(sendRange, {}, onTestFinished);
    const empty = { ...artifact, name: "empty", sha256: sha256(Buffer.alloc(0)).toUpperCase(), size: 0 };
    const sandbox = await tenant.create({ artifacts: [artifact, empty] });
    const tries = "chmod +w model.bin; echo >>model.bin; rm -f model.bin; touch new; ln model.bin ~/link";
    expect((await sandbox.exec(`cd /artifacts; ${tries}; stat -c '%n %a %s' * ~/link`)).stdout).toBe(
      `empty 444 0\nmodel.bin 444 ${SIZE}\n`,
    );
    await tenant.ok("POST", `${sandbox.path}/stop`);
    expect(await hashIn(sandbox)).toBe(artifact.sha256);
    expect(await hashIn(tenant.handle((await tenant.ok("POST", `${sandbox.path}/fork`, {})).id))).toBe(artifact.sha256);
    expect(ranges()).toHaveLength(1);
  });
});

describe("an artifact", () => {
  let runner: TestRunner;
  let tenant: Api;
  let tls: ReturnType<typeof makeCertificate>;
  beforeAll(async () => {
    tls = makeCertificate(stack.folder);
    const env = { ...ENV, NODE_EXTRA_CA_CERTS: tls.path, SANDPLANE__ARTIFACTS__MAX_MB: "1000000000" };
    runner = await stack.addRunner({ env });
    tenant = await stack.addTenant();
  });
  const create = (artifact, by = tenant) => by.send("POST", "/v1/sandboxes", { artifacts: [artifact] });
  const refused = (status: number, code: string, text: string) =>
    refusal(status, code, { field: "artifacts.0", message: expect.stringContaining(text) });

  async function expectProvided(artifact) {
    const sandbox = await tenant.create({ artifacts: [artifact] });
    expect(await hashIn(sandbox)).toBe(artifact.sha256);
    await sandbox.delete();
  }

  it("is downloaded once for a tenant, and is never another's hit", async () => {
    const { artifact, ranges } = await offer();
    await atOnce(3, () => expectProvided(artifact));
    await expectProvided(artifact);
    expect(ranges()).toHaveLength(1);
    const denying = await serve((_, response) => response.writeHead(403).end());
    const answer = await create({ ...artifact, url: denying.url }, await stack.addTenant());
    expect(answer).toMatchObject(refused(422, "source_failed", "HTTP 403"));
  });

  it("goes on for those who wait when one leaves, and stops when the last does", async () => {
    const held = [];
    const hold = (bytes, _, response) => held.push(() => response.end(bytes));
    const [shared, lonely] = [await offer(hold), await offer(hold)];
    const start = ({ artifact }) => tenant.create({ artifacts: [artifact], wait: false });
    const leaving = await start(shared);
    await expect.poll(() => held.length).toBe(1);
    const [staying, alone] = [await start(shared), await start(lonely)];
    await expect.poll(() => held.length).toBe(2);
    await Promise.all([leaving.delete(), alone.delete()]);
    await expect.poll(() => lonely.seen.open).toBe(0);
    held[0]();
    await expect.poll(() => stateOf(staying)).toBe("running");
    expect([await hashIn(staying), shared.ranges().length]).toEqual([shared.artifact.sha256, 1]);
    await staying.delete();
  });

  it("resumes after each cut", async () => {
    const { artifact, ranges } = await offer((...given) => sendRange(...given, 400_000));
    await expectProvided(artifact);
    expect(ranges().length).toBeGreaterThanOrEqual(8);
    expect(ranges().slice(1)).not.toContain(undefined);
  });

  it("starts again where the server ignores Range, and rides out a 503", async () => {
    let turn = 0;
    const { artifact, ranges } = await offer((bytes, _, response) => {
      if (++turn === 2) response.writeHead(503).end();
      else sendRange(bytes, { headers: {} }, response, turn === 1 ? SIZE / 2 : SIZE);
    });
    await expectProvided(artifact);
    expect(ranges()).toEqual([undefined, expect.any(String), expect.any(String)]);
  });

  it("is refused, and not kept, when its size or hash is wrong", async () => {
    const { artifact } = await offer();
    const endless = await offer((bytes, _, response) => response.write(Buffer.concat([bytes, bytes])));
    const wrong = { ...artifact, sha256: "0".repeat(64) };
    expect(await create(wrong)).toMatchObject(refused(422, "source_failed", `its sha256 is ${artifact.sha256}`));
    expect(await create({ ...artifact, size: 5 })).toMatchObject(refused(422, "source_failed", `has ${SIZE} bytes`));
    const answer = await create(endless.artifact);
    expect(answer).toMatchObject(refused(422, "source_failed", `more than the ${SIZE} bytes`));
    expect([wrong, artifact, endless.artifact].flatMap((each) => cached(runner, each))).toEqual([]);
    expect(await usedBy(tenant)).toMatchObject(NOTHING_USED);
    expect(JSON.stringify(answer) + runner.log).not.toContain("hush");
    expect(filesHolding(stack.folder, "key=hush")).toBe("");
  });

  it("is downloaded again when the cached file, or a partial one, is damaged", async () => {
    const { artifact, ranges } = await offer();
    await expectProvided(artifact);
    const [path] = cached(runner, artifact);
    chmodSync(path, 0o600);
    writeFileSync(path, Buffer.alloc(SIZE));
    writeFileSync(`${path}.part`, Buffer.alloc(1000));
    await expectProvided(artifact);
    expect(ranges()).toEqual([undefined, "bytes=1000-", undefined]);
  });

  it("comes only from allowed hosts and addresses, on every redirect", async () => {
    const [listed, unlisted] = [await offer(), await offer(sendRange, { host: "127.0.0.2" })];
    const otherName = listed.url.replace("127.0.0.1", "localhost");
    for (const [url, setting] of [
      [otherName, "artifacts.allowedHosts"],
      [unlisted.url, "sources.allowedAddresses"],
    ]) {
      const redirecting = await serve(redirectTo(url));
      expect(await create({ ...listed.artifact, url })).toMatchObject(refused(403, "forbidden", setting));
      expect(await create({ ...listed.artifact, url: redirecting.url })).toMatchObject(
        refused(403, "forbidden", setting),
      );
    }
    expect([listed.seen.connections, unlisted.seen.connections]).toEqual([0, 0]);
    await expectProvided({ ...listed.artifact, url: (await serve(redirectTo(listed.url))).url });
  });

  it("comes over https from a trusted server, and never falls back to http", async () => {
    await expectProvided((await offer(sendRange, { tls })).artifact);
    const [plain, unknown] = [await offer(), await offer(sendRange, { tls: makeCertificate(stack.folder) })];
    const { url } = await serve(redirectTo(plain.url), { tls });
    expect(await create({ ...plain.artifact, url })).toMatchObject(refused(403, "forbidden", "from https to http:"));
    expect(await create(unknown.artifact)).toMatchObject(refused(422, "source_failed", "certificate"));
    expect(plain.seen.connections).toBe(0);
  });

  it("is refused before any request when it is over the limit, or the disk has no room", async () => {
    const { artifact, seen } = await offer();
    expect(await create({ ...artifact, size: 2e15 })).toMatchObject(refusal(413, "too_large", { field: "artifacts" }));
    expect(await create({ ...artifact, size: 1e15 })).toMatchObject(refused(507, "disk_full", "no room"));
    expect(seen.connections).toBe(0);
  });

  it("is pruned once no sandbox has had it for a while", async () => {
    const [held, dropped] = [await offer(), await offer()];
    await tenant.create({ artifacts: [held.artifact] });
    await expectProvided(dropped.artifact);
    // The daemon prunes once a minute, which is too long to wait for.
    const cache = new ArtifactCache(runner.base, {});
    const left = (keepMs: number) => {
      cache.prune(keepMs);
      return [held, dropped].map(({ artifact }) => cached(runner, artifact).length);
    };
    expect(left(3_600_000)).toEqual([1, 1]);
    await expect.poll(() => left(0)).toEqual([1, 0]);
  });

  it("resumes after the daemon is killed", async () => {
    const { artifact, ranges } = await offer((bytes, request, response) =>
      request.headers.range ? sendRange(bytes, request, response) : response.write(bytes.subarray(0, SIZE / 2)),
    );
    await tenant.create({ artifacts: [artifact], wait: false });
    await expect.poll(() => cached(runner, artifact).map((path) => statSync(path).size > 0)).toEqual([true]);
    await runner.kill();
    await runner.start();
    await expectProvided(artifact);
    expect(ranges()).toEqual([undefined, expect.stringMatching(/^bytes=[1-9]\d+-$/)]);
  });
});
