import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { visit } from "../previews/support.ts";
import { startRegistry, type TestRegistry } from "../support/registry.ts";
import { IS_ROOT } from "../support/runner.ts";
import { type E2bStack, e2bKey, SDKS, startE2b } from "./support.ts";

let registry: TestRegistry;
let stack: E2bStack;
/** Its runner is not root, and its ports are public by default. */
let other: E2bStack;

beforeAll(async () => {
  vi.stubEnv("E2B_PUBLIC_TRAFFIC", "true");
  other = await startE2b({ runner: { ordinary: true } });
  vi.unstubAllEnvs();
  registry = await startRegistry();
  stack = await startE2b({ runner: { env: registry.runnerEnv } });
});
afterAll(() => Promise.all([stack?.stop(), other?.stop(), registry?.stop()]));

const ALL = "0.0.0.0/0";
const ECHO_HOST = `python3 -c '
from http.server import *
class Handler(BaseHTTPRequestHandler):
  def do_GET(self):
    self.send_response(200); self.end_headers(); self.wfile.write(str(self.headers).encode())
HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()' >/dev/null 2>&1 &
until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.05; done`;

const native = (box, on = stack) => on.api.handle(box.sandboxId);
const sh = async (box, script, on = stack) =>
  (await native(box, on).exec(undefined, { argv: ["bash", "-c", script] })).stdout;
const at = (box, port = 8000, headers = {}, path = "/") =>
  visit({ url: `http://${box.getHost(port)}` }, path, { headers });
const pass = (box) => ({ "e2b-traffic-access-token": box.trafficAccessToken });
const secondsLeft = async (box) => Math.round(((await box.getInfo()).endAt - Date.now()) / 100_000) * 100;
const mint = async (fields) => await stack.admin.ok("POST", "/v1/tokens", { name: "limited", ...fields });
const keyOf = async (fields) => ({ apiKey: e2bKey((await mint(fields)).token) });

async function rest(method, path, body?, headers = {}) {
  const all = { "x-api-key": stack.options.apiKey, ...headers };
  const response = await fetch(stack.url + path, { method, headers: all, body: JSON.stringify(body) });
  const text = await response.text();
  return { status: response.status, body: text && JSON.parse(text) };
}

async function pages(paginator, field) {
  const found = [];
  while (paginator.hasNext) found.push((await paginator.nextItems()).map((item) => item[field]));
  return found;
}

describe.concurrent.each(SDKS)("E2B's API through the $version SDK", ({ version, sdk }) => {
  const { Sandbox } = sdk;

  it("creates, describes, times, measures and kills a sandbox", async ({ expect }) => {
    const metadata = { team: "a", "any key/é&=%": "v".repeat(5000), ["__proto__"]: "kept" };
    const box = await Sandbox.create({ metadata, envs: { GREETING: "hello" } });
    const info = await box.getInfo();
    expect(info).toMatchObject({ templateId: "base", state: "running", lifecycle: { onTimeout: "kill" } });
    expect(Object.entries(info.metadata)).toEqual(Object.entries(metadata));
    const profile = IS_ROOT ? "workstation" : "network_basic";
    expect(await native(box).get()).toMatchObject({ profile, idleMs: 0, labels: { team: "a" } });
    expect(await sh(box, "echo $GREETING")).toBe("hello\n");
    expect([await box.isRunning(), await secondsLeft(box)]).toEqual([true, 300]);

    await box.setTimeout(1_000_000);
    await Sandbox.connect(box.sandboxId, { timeoutMs: 100_000 });
    expect(await secondsLeft(box)).toBe(1000);
    await box.connect({ timeoutMs: 2_000_000 });
    expect(await secondsLeft(box)).toBe(2000);

    const [sample] = await box.getMetrics({ start: info.startedAt, end: new Date() });
    expect(sample).toMatchObject({ cpuCount: info.cpuCount, memTotal: info.memoryMB * 2 ** 20 });
    expect(await box.getMetrics({ start: new Date(1000), end: new Date(9000) })).toEqual([]);

    expect([await box.kill(), await box.kill(), await box.isRunning()]).toEqual([true, false, false]);
    for (const call of ["getInfo", "connect", "pause", "getMetrics", "createSnapshot", "fork"])
      await expect(box[call](), call).rejects.toThrow(sdk.SandboxNotFoundError);
    await expect(box.setTimeout(1000)).rejects.toThrow(sdk.SandboxNotFoundError);
  });

  it("ends a sandbox at its timeout", async ({ expect }) => {
    const box = await Sandbox.create();
    await box.setTimeout(0);
    await expect.poll(() => box.isRunning()).toBe(false);
    await expect(box.getInfo()).rejects.toThrow(sdk.SandboxNotFoundError);
  });

  it("lists by page, state, metadata, template and age", async ({ expect }) => {
    const metadata = { "run & id": `100% é+${version}` };
    const first = await Sandbox.create({ metadata });
    const second = await Sandbox.create("code-interpreter-v1", { metadata: { ...metadata, more: "" } });
    const [a, b] = [first.sandboxId, second.sandboxId];
    await first.pause();
    const ids = (query, more = {}) => pages(Sandbox.list({ query: { metadata, ...query }, ...more }), "sandboxId");
    expect(await ids({}, { limit: 1 })).toEqual([[b], [a]]);
    expect(await ids({ state: ["paused"] })).toEqual([[a]]);
    expect(await ids({ state: ["running"] })).toEqual([[b]]);
    expect(await ids({ state: ["running", "paused"] })).toEqual([[b, a]]);
    expect(await ids({ metadata: { ...metadata, more: "" } })).toEqual([[b]]);
    expect(await ids({}, { limit: 1, order: "asc" })).toEqual([[a], [b]]);
    expect(await ids({ template: "base" })).toEqual([[a]]);
    expect(await ids({ startedAfter: (await second.getInfo()).startedAt })).toEqual([[b]]);
    await Promise.all([first.kill(), second.kill()]);
    expect(await ids({})).toEqual([[]]);
  });

  it("pauses with or without processes, and does not expire meanwhile", async ({ expect }) => {
    const box = await Sandbox.create();
    const alive = "pgrep -c -x sleep; cat ~/kept";
    await sh(box, "echo file >~/kept; sleep 1000 >/dev/null 2>&1 &");
    expect([await box.pause(), await box.pause(), await box.isRunning()]).toEqual([true, false, false]);
    expect(await native(box).get()).toMatchObject({ state: "paused", expiresAt: null });
    await expect(box.setTimeout(1000)).rejects.toThrow(sdk.SandboxNotFoundError);
    await expect(box.fork()).rejects.toThrow("is paused");
    await box.connect();
    expect([await box.isRunning(), await secondsLeft(box), await sh(box, alive)]).toEqual([true, 300, "1\nfile\n"]);
    await box.pause({ keepMemory: false });
    await box.connect();
    expect(await sh(box, alive)).toBe("0\nfile\n");
    await box.pause();
    expect(await box.kill()).toBe(true);
  });

  it("pauses at a timeout, and resumes on traffic only if asked to", async ({ expect }) => {
    const [manual, auto] = await Promise.all(
      [false, true].map((autoResume) => Sandbox.create({ lifecycle: { onTimeout: "pause", autoResume } })),
    );
    await sh(auto, ECHO_HOST);
    for (const box of [manual, auto]) {
      await box.setTimeout(0);
      await expect.poll(async () => (await box.getInfo()).state).toBe("paused");
    }
    expect([await manual.isRunning(), (await at(manual, 8000, pass(manual))).status]).toEqual([false, 502]);
    expect((await at(auto, 8000, pass(auto))).status).toBe(200);
    expect(await auto.getInfo()).toMatchObject({
      state: "running",
      lifecycle: { onTimeout: "pause", autoResume: true },
    });
    for (const wake of [
      () => auto.commands.run("true"),
      () => auto.files.write("a", "b"),
      () => auto.files.read("a"),
    ]) {
      await auto.pause();
      await wake();
      expect((await auto.getInfo()).state, `${wake}`).toBe("running");
    }
    await manual.connect();
    expect([await secondsLeft(manual), await secondsLeft(auto)]).toEqual([300, 300]);
  });

  it("takes, names, lists, restores and deletes snapshots", async ({ expect }) => {
    const [box, name] = [await Sandbox.create(), `team/ready-${version}`];
    await sh(box, "echo one >~/file");
    const plain = await box.createSnapshot();
    await box.createSnapshot({ name });
    await sh(box, "echo two >~/file");
    const named = await box.createSnapshot({ name });
    expect([plain.names, named]).toEqual([[], { snapshotId: `${name}:default`, names: [`${name}:default`] }]);
    expect(await pages(box.listSnapshots({ limit: 2 }), "names")).toEqual([[named.names, []], [[]]]);
    await box.kill();
    const restored = await Promise.all([plain.snapshotId, name].map((template) => Sandbox.create(template)));
    expect(await Promise.all(restored.map((each) => sh(each, "cat ~/file")))).toEqual(["one\n", "two\n"]);
    expect([await Sandbox.deleteSnapshot(named.snapshotId), await Sandbox.deleteSnapshot(name)]).toEqual([true, false]);
    expect(await pages(box.listSnapshots(), "snapshotId")).toEqual([[plain.snapshotId]]);
    await expect(Sandbox.create(named.snapshotId)).rejects.toThrow("not found");
  });

  it("forks, and tells of each fork that found no room", async ({ expect }) => {
    const { token } = await stack.addTenant({ sandboxes: 2, cpus: 100, memoryMb: 100_000 });
    const box = await Sandbox.create({ apiKey: e2bKey(token), metadata: { "a b": "c" } });
    await box.commands.run("echo source >file");
    const [made, refused] = await box.fork({ count: 2, timeoutMs: 600_000 });
    expect(refused).toBeInstanceOf(sdk.RateLimitError);
    expect((await made.commands.run("cat file")).stdout).toBe("source\n");
    expect([(await made.getInfo()).metadata, await secondsLeft(made)]).toEqual([{ "a b": "c" }, 600]);
    await expect(Sandbox.getInfo(box.sandboxId)).rejects.toThrow(sdk.SandboxNotFoundError);
  });

  it("sets the network rule, and refuses what it cannot enforce", async ({ expect }) => {
    const box = await Sandbox.create({ allowInternetAccess: false });
    const rule = async () => (await native(box).get()).network;
    expect([await rule(), (await box.getInfo()).allowInternetAccess]).toEqual(["off", false]);
    const lists = { allowOut: ["*.example.invalid", "192.0.2.1/32", "2001:db8::1"], denyOut: [ALL] };
    await box.updateNetwork(lists);
    expect(await rule()).toEqual({ allow: ["*.example.invalid", "192.0.2.1:*", "[2001:db8::1]:*"] });
    expect((await box.getInfo()).network).toMatchObject(lists);
    for (const [network, why] of [
      [{ denyOut: ["192.0.2.1"] }, "denying only some"],
      [{ allowOut: ["192.0.2.0/24"], denyOut: [ALL] }, "a range"],
      [{ allowOut: ["example.invalid"] }, "names limit nothing"],
      [{ rules: { "example.invalid": [{ transform: { headers: { a: "b" } } }] } }, "not supported"],
    ]) {
      await expect(box.updateNetwork(network)).rejects.toThrow(why);
      await expect(Sandbox.create({ network })).rejects.toThrow(why);
    }
    await box.updateNetwork({});
    expect(await rule()).toBe("on");
    await stack.api.ok("PATCH", native(box).path, { network: "off" });
    expect(await box.getInfo()).toMatchObject({ allowInternetAccess: false, network: { denyOut: [ALL] } });
  });

  it("keeps ports private unless asked, and hides the pass from the app", async ({ expect }) => {
    const network = { allowPublicTraffic: true, maskRequestHost: "app.invalid:$" + "{PORT}" };
    const [closed, open] = await Promise.all([Sandbox.create(), Sandbox.create({ network })]);
    await Promise.all([sh(closed, ECHO_HOST), sh(open, ECHO_HOST)]);
    expect(await at(closed)).toMatchObject({ status: 403, text: expect.stringContaining("allowPublicTraffic") });
    expect((await at(closed, 8000, pass(open))).status).toBe(403);
    expect((await at(closed, 8000, { "e2b-traffic-access-token": closed.envdAccessToken })).status).toBe(401);
    const { status, text } = await at(closed, 8000, pass(closed));
    expect([status, text.includes("spt_")]).toEqual([200, false]);
    expect((await at(open)).text).toMatch(/^host: app.invalid:8000$/im);
    await open.kill();
    expect((await at(open)).status).toBe(502);
  });

  it("says what is not supported", async ({ expect }) => {
    for (const call of [
      () => sdk.Template.build(sdk.Template().fromBaseImage(), "mine"),
      () => sdk.Volume.create("mine"),
      () => sdk.Volume.list(),
      () => Sandbox.create({ mcp: { duckduckgo: {} } }),
      () => Sandbox.create({ volumeMounts: { "/mnt/a": "mine" } }),
    ])
      await expect(call()).rejects.toThrow("not supported");
    await expect(Sandbox.create("No such template")).rejects.toThrow("not found");
    await expect(Sandbox.create({ apiKey: `e2b_${"0".repeat(48)}` })).rejects.toThrow(sdk.AuthenticationError);
  });

  it("runs the git helpers", async ({ expect }) => {
    const { git, commands } = await Sandbox.create();
    const [repo, remote, clone] = ["repo", "remote.git", "clone"].map((name) => `/home/user/${name}`);
    await git.configureUser("Ada", "ada@example.invalid");
    await git.init(remote, { bare: true, initialBranch: "main" });
    await git.init(repo, { initialBranch: "main" });
    await commands.run("echo one >file", { cwd: repo });
    expect((await git.status(repo)).untrackedCount).toBe(1);
    await git.add(repo);
    await git.commit(repo, "It's the first");
    await git.remoteAdd(repo, "origin", remote);
    await git.push(repo, { remote: "origin", branch: "main" });
    await git.clone(remote, { path: clone });
    await git.pull(clone);
    await git.createBranch(clone, "next");
    expect(await git.branches(clone)).toEqual({ branches: ["main", "next"], currentBranch: "next" });
    await git.checkoutBranch(clone, "main");
    await git.deleteBranch(clone, "next");
    await commands.run("echo two >file; git add file", { cwd: clone });
    await git.reset(clone, { mode: "mixed" });
    await git.restore(clone, { paths: ["file"] });
    expect((await git.status(clone)).isClean).toBe(true);
    expect([await git.remoteGet(clone, "origin"), await git.getConfig("user.name")]).toEqual([remote, "Ada"]);
  });
});

describe.concurrent("E2B's API", () => {
  const { Sandbox } = SDKS[0].sdk;

  it("answers with the exact statuses, and makes one sandbox for one key", async ({ expect }) => {
    const create = (body) => rest("POST", "/sandboxes", { templateID: "base", ...body }, { "idempotency-key": "once" });
    const { status, body } = await create({});
    expect([status, (await create({})).body]).toEqual([201, body]);
    expect((await create({ metadata: { "a b": "c" } })).status).toBe(409);
    const statuses = [];
    for (const verb of ["connect", "resume", "pause", "pause", "connect", "pause", "resume", "refreshes"])
      statuses.push((await rest("POST", `/sandboxes/${body.sandboxID}/${verb}`, {})).status);
    expect(statuses).toEqual([200, 409, 204, 409, 201, 204, 201, 204]);
    expect(await rest("POST", "/sandboxes", { templateID: "base", timeout: -1 })).toMatchObject({
      body: { code: 400, message: expect.stringContaining("timeout") },
    });
    expect((await rest("GET", "/secrets")).body.message).toContain("not supported");
  });

  it("serves only the sandbox doors at envd's host", async ({ expect }) => {
    const box = await Sandbox.create();
    const headers = { "x-access-token": box.envdAccessToken, "x-api-key": stack.options.apiKey };
    const statusOf = async (path) => (await at(box, 49_983, headers, path)).status;
    expect(await Promise.all(["/health", "/v2/sandboxes", "/v1/sandboxes", "/openapi.json"].map(statusOf))).toEqual([
      204, 404, 404, 404,
    ]);
    await box.files.write("page", "<b>text</b>");
    const { pathname, search } = new URL(await box.downloadUrl("page"));
    expect(await at(box, 49_983, {}, pathname + search)).toMatchObject({
      text: "<b>text</b>",
      headers: { "content-type": "application/octet-stream" },
    });
    expect((await stack.api.send("POST", `${native(box).path}/previews`, { port: 49_983 })).status).toBe(400);
  });

  it("takes the token's own profile, and leaves closed what that closes", async ({ expect }) => {
    await stack.admin.ok("PUT", "/v1/profiles/closed", { idleMs: 600_000, locked: ["network", "idleMs"] });
    const box = await Sandbox.create({ ...(await keyOf({ profiles: ["closed"] })), allowInternetAccess: true });
    expect(await native(box).get()).toMatchObject({ profile: "closed", network: "off", idleMs: 600_000 });
    expect((await box.getInfo()).allowInternetAccess).toBe(false);
    await expect(box.updateNetwork({})).rejects.toThrow("locks it");
  });

  it("opens no ports that would need approval, or of a revoked token", async ({ expect }) => {
    const network = { allowPublicTraffic: true };
    const gated = await Sandbox.create({ ...(await keyOf({ maxTier: "read_only" })), network });
    for (const headers of [{}, pass(gated)])
      expect(await at(gated, 8000, headers)).toMatchObject({ status: 403, text: expect.stringContaining("approval") });
    const { id, token } = await mint({});
    const box = await Sandbox.create({ apiKey: e2bKey(token), network });
    await stack.admin.ok("DELETE", `/v1/tokens/${id}`);
    for (const headers of [{}, pass(box)]) expect((await at(box, 8000, headers)).status).toBe(401);
  });

  it("takes an image as a template", async ({ expect }) => {
    const image = await registry.push("team/tool:1", { script: "echo mine >marker" });
    const box = await Sandbox.create(image);
    expect([(await box.getInfo()).templateId, (await native(box).exec("cat /marker")).stdout]).toEqual([
      image,
      "mine\n",
    ]);
    await expect(Sandbox.create(`${registry.host}/team/none`)).rejects.toThrow("not found: it is no snapshot");
    await expect(box.createSnapshot({ mode: "full" })).rejects.toThrow("holds only files");
    await expect(box.createSnapshot({ name: "base" })).rejects.toThrow("cannot name");
  });

  it("ends processes where a resume is to be cold", async ({ expect }) => {
    const box = await Sandbox.create({ lifecycle: { onTimeout: { action: "pause", mode: "filesystem" } } });
    const sleepers = () => sh(box, "pgrep -c -x sleep; sleep 1000 >/dev/null 2>&1 &");
    await sleepers();
    await box.setTimeout(0);
    await expect.poll(() => box.isRunning()).toBe(false);
    await box.connect();
    expect(await sleepers()).toBe("0\n");
    await box.pause();
    await box.connect({ onResume: "reboot" });
    expect(await sleepers()).toBe("0\n");
  });

  it("connects to a native sandbox without giving it an end", async ({ expect }) => {
    const { id } = await stack.api.create({ labels: { made: "natively" } });
    const box = await Sandbox.connect(id);
    expect((await box.getInfo()).metadata).toEqual({ made: "natively" });
    expect([await box.isRunning(), (await native(box).get()).expiresAt]).toEqual([true, null]);
  });

  it("falls back where no runner gives root, and opens ports where the operator says so", async ({ expect }) => {
    const box = await Sandbox.create(other.options);
    expect((await native(box, other).get()).profile).toBe("network_basic");
    await sh(box, ECHO_HOST, other);
    expect((await at(box)).status).toBe(200);
    expect((await at(await Sandbox.create({ ...other.options, network: { allowPublicTraffic: false } }))).status).toBe(
      403,
    );
  });
});
