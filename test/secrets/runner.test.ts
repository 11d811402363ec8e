// What would take minutes, or an image of its own, to see through the API.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { GUEST_PATHS } from "../../protocol/guest.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { imagesFolder } from "../../runners/daemon/images/store.ts";
import { place } from "../../runners/daemon/images/tree.ts";
import { Authority } from "../../runners/daemon/secrets/authority.ts";
import { Keeper } from "../../runners/daemon/secrets/keeper.ts";
import { Trust } from "../../runners/daemon/secrets/trust.ts";

const base = mkdtempSync(join(tmpdir(), "sandplane-secrets-"));
afterAll(() => rmSync(base, { recursive: true }));
afterEach(() => vi.useRealTimers());

const runWith = (env) => ({ env, slot: { id: "slot" }, signal: new AbortController().signal });

test("variables follow unasked, and bound values lapse while the control plane is away", async () => {
  vi.useFakeTimers();
  let given = [{ name: "KEY", value: "one", hosts: null }];
  const uplink = { isConnected: true, request: async () => given ?? Promise.reject(new Error("away")) };
  const run = runWith({ KEY: "from env" });
  const keeper = new Keeper({ uplink, log: { warn() {} } }, run, { id: "box", state: "stopped", secrets: ["KEY"] });
  await keeper.begin();
  expect(run.env.KEY).toBe("one");
  for (const [next, shown] of [
    [[], /^from env$/],
    [[{ name: "KEY", value: "two", hosts: ["example.com"] }], /placeholder/],
  ]) {
    given = next;
    await vi.advanceTimersByTimeAsync(LIMITS.secretRefreshMs);
    expect(run.env.KEY).toMatch(shown);
  }
  given = undefined;
  await vi.advanceTimersByTimeAsync(LIMITS.secretStaleMs);
  expect((await keeper.current()).binds({ host: "example.com", port: 443 })).toBe(true);
  await vi.advanceTimersByTimeAsync(1);
  await expect(keeper.current()).rejects.toMatchObject({ status: 503 });
});

test("an image keeps its own roots and those that its variables name, and the user's variables are left", async () => {
  const [usual, extra, unrelated] = rootCertificates;
  const authority = new Authority(base);
  const trust = new Trust({ base, runtime: { folder: base } }, authority);
  const trusted = async (imageId, files, imageEnv, env) => {
    place(
      base,
      Object.entries(files).map(([path, text]) => ({ path: join(imagesFolder("/"), imageId, "root", path), text })),
    );
    const run = runWith({ ...imageEnv, ...env });
    await trust.give(run, { imageId, env, secrets: [] });
    return { env: run.env, read: (name) => readFileSync(run.env[name].replace(GUEST_PATHS.runtime, base), "utf8") };
  };
  const ours = await authority.certificate();
  const files = { "/etc/pki/tls/certs/ca-bundle.crt": usual, "/corp.pem": `a private key\n${extra}` };
  const own = await trusted("own", files, { NODE_EXTRA_CA_CERTS: "/corp.pem" }, { GIT_SSL_CAINFO: "/mine" });
  expect(own.read("SSL_CERT_FILE")).toBe(`${usual}\n${ours}`);
  expect(own.read("NODE_EXTRA_CA_CERTS")).toBe(`${extra}\n${ours}`);
  expect(own.env.GIT_SSL_CAINFO).toBe("/mine");
  const bare = await trusted("bare", {}, {}, {});
  for (const root of [unrelated, ours]) expect(bare.read("SSL_CERT_FILE")).toContain(root);
  expect(await new Authority(base).certificate()).toBe(ours);
});
