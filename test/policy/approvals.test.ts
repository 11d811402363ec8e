import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { startCli } from "../clients/cli.ts";
import { atOnce, refusal, tally, useStack } from "../support/fixture.ts";
import { mint, team } from "./support.ts";

const stack = useStack();
beforeAll(() => stack.addRunner());
const GATED = refusal(403, "approval_required", { approvalId: expect.stringMatching(/^ap/) });

async function gatedSandbox() {
  const { agent, boss, decide } = await team(stack);
  const box = await agent.create({ tier: "read_only" });
  const count = (more = {}) => agent.send("POST", `${box.path}/execs`, { command: "echo >>count", ...more });
  const runs = async () => (await agent.send("GET", `${box.path}/files/stat?path=count`)).body.size ?? 0;
  return { agent, boss, decide, box, count, runs };
}

describe.concurrent("an action that needs approval", () => {
  test("has no effect before it, and then runs once", async ({ expect }) => {
    const { boss, decide, box, count, runs, agent } = await gatedSandbox();
    const [asked, again] = await Promise.all([count(), count()]);
    expect([asked, again.body]).toMatchObject([GATED, asked.body]);
    expect([await runs(), (await agent.ok("GET", `${box.path}/execs`)).items]).toEqual([0, []]);
    const shown = { state: "pending", action: "exec.start", sandboxId: box.id, request: { command: "echo >>count" } };
    expect((await boss.ok("GET", "/v1/approvals?state=pending")).items).toMatchObject([shown]);
    expect(await decide(asked, "approve")).toMatchObject({ state: "approved", decidedBy: boss.id });
    expect(tally(await atOnce(6, () => count()))).toEqual({ 200: 1, 403: 5 });
    expect(await runs()).toBe(1);
  });

  test("has none after a denial, or after its expiry", async ({ expect }) => {
    const { boss, decide, count, runs } = await gatedSandbox();
    const denied = await count();
    await decide(denied, "deny");
    await expect(decide(denied, "approve")).rejects.toThrow("it is denied");
    await boss.ok("PATCH", "/v1/settings", { approvalMs: 1500 });
    const [undecided, unused] = [await count({ cwd: "." }), await count()];
    expect(unused).toMatchObject(GATED);
    await decide(unused, "approve");
    await expect.poll(async () => (await boss.ok("GET", "/v1/approvals?state=expired")).items).toHaveLength(2);
    await expect(decide(undecided, "approve")).rejects.toThrow("it is expired");
    expect([await count(), await runs()]).toMatchObject([GATED, 0]);
  });

  test("is approved only as it was shown, for the token that asked", async ({ expect }) => {
    const { agent, decide, box, count, runs } = await gatedSandbox();
    await decide(await count(), "approve");
    for (const change of [{ command: "echo >>count " }, { env: { A: "b" } }, { stdin: "x" }, { cwd: "/tmp" }])
      expect(await count(change)).toMatchObject(GATED);
    const other = await mint(agent);
    expect(await other.send("POST", `${box.path}/execs`, { command: "echo >>count" })).toMatchObject(GATED);
    expect(await runs()).toBe(0);
  });

  test("can be retried under its exec's id, and under no other", async ({ expect }) => {
    const { decide, count, runs } = await gatedSandbox();
    await decide(await count({ id: "a" }), "approve");
    expect([await count({ id: "a" }), await count({ id: "a" }), await count({ id: "b" })]).toMatchObject([
      { status: 200 },
      { status: 200 },
      GATED,
    ]);
    expect(await runs()).toBe(1);
  });

  test.for([10, 3_000_000])("can be a write of exactly these %i bytes", async (size, { expect }) => {
    const { agent, decide, box, runs } = await gatedSandbox();
    const put = (last) => agent.send("PUT", `${box.path}/files?path=count`, new Uint8Array(size).fill(last, -1));
    const approval = await decide(await put(1), "approve");
    expect(approval.request).toMatchObject({ path: "count", input: { bytes: size, truncated: size > 10 } });
    expect([await put(2), await runs(), await put(1), await runs()]).toMatchObject([GATED, 0, { status: 204 }, size]);
  });

  test("cannot be approved by its asker, a token that that made, or another tenant", async ({ expect }) => {
    const { tenantId } = await stack.addTenant();
    const parent = await mint(stack.admin, { tenantId, scopes: ["sandboxes", "exec", "tokens", "approvals"] });
    const approver = { scopes: ["exec", "tokens", "approvals"] };
    const asker = await mint(parent, approver);
    const grandchild = await mint(await mint(asker, approver), approver);
    const box = await parent.create({ tier: "read_only" });
    const { body } = await asker.send("POST", `${box.path}/execs`, { command: "true" });
    const approve = async (who) =>
      (await who.send("POST", `/v1/approvals/${body.error.approvalId}`, { decision: "approve" })).status;
    const stranger = (await team(stack)).boss;
    expect([await approve(asker), await approve(grandchild), await approve(stranger), await approve(parent)]).toEqual([
      403, 403, 404, 200,
    ]);
  });

  test("is anything that a read_only token does, in any sandbox", async ({ expect }) => {
    const { agent } = await team(stack);
    const [box, reader] = [await agent.create(), await mint(agent, { maxTier: "read_only" })];
    expect(await reader.send("POST", `${box.path}/execs`, { command: "true" })).toMatchObject(GATED);
    expect((await reader.ok("POST", "/v1/sandboxes")).tier).toBe("read_only");
    expect(await reader.send("POST", "/v1/sandboxes", { tier: "sandbox_edit" })).toMatchObject(
      refusal(403, "forbidden", { field: "tier" }),
    );
  });

  test("stays gated in a fork, and takes no input from a socket", async ({ expect }) => {
    const { agent, decide, box } = await gatedSandbox();
    expect((await agent.ok("POST", `${box.path}/fork`)).tier).toBe("read_only");
    const start = () =>
      agent.send("POST", `${box.path}/execs`, { id: "cat", command: "cat", openStdin: true, wait: false });
    await decide(await start(), "approve");
    await start();
    const sandbox = await new Sandplane(agent).sandboxes.get(box.id);
    const attachment = sandbox.execs.handle("cat").attach();
    await expect(attachment.write("typed").then(() => attachment.closeStdin())).rejects.toThrow("needs approval");
    const feed = () => agent.send("POST", `${box.path}/execs/cat/stdin?close=true`, Buffer.from("approved"));
    await decide(await feed(), "approve");
    await feed();
    expect((await agent.ok("GET", `${box.path}/execs/cat?wait=true`)).stdout).toBe("approved");
  });

  test("is waited for by the SDK", async ({ expect }) => {
    const { agent, boss, box } = await gatedSandbox();
    const decisions = ["approve", "deny"];
    const waitForApproval = (id) => void new Sandplane(boss).approvals.decide(id, decisions.shift());
    const sandbox = await new Sandplane({ ...agent, waitForApproval }).sandboxes.get(box.id);
    expect((await sandbox.exec("echo ran")).stdout).toBe("ran\n");
    await expect(sandbox.files.write("a", "b")).rejects.toThrow("was denied");
  });
});

test("the CLI waits for an approval, which shows the command and its input as text", async () => {
  const { agent, boss, box } = await gatedSandbox();
  const as = ({ url, token }) => ({ SANDPLANE_URL: url, SANDPLANE_TOKEN: token });
  const waiting = startCli(["exec", box.id, "--wait-for-approval", "-i", "-c", "cat #\x1b[2K"], as(agent));
  waiting.child.stdin.end("piped");
  const listed = async () => (await startCli(["approvals", "ls"], as(boss)).done).stdout;
  await expect.poll(listed).toMatch(/cat #\\u001b\[2K.*"piped"/);
  await startCli(["approvals", "approve", /ap\w{23}/.exec(await listed())[0]], as(boss)).done;
  expect(await waiting.done).toMatchObject({ code: 0, stdout: "piped" });
});

test("a writable mount needs approval, unless an admin has granted full_access", async () => {
  const { agent, decide } = await team(stack);
  const path = join(stack.folder, "granted");
  mkdirSync(path);
  await stack.addRunner({ env: { SANDPLANE__MOUNTS__ROOTS: `${agent.tenantId}:${path}:rw` } });
  const create = (who, mode, more = {}) =>
    who.send("POST", "/v1/sandboxes", { mounts: [{ path, target: "out", mode }], ...more });
  expect((await create(agent, "ro")).status).toBe(201);
  const asked = await create(agent, "rw");
  expect([asked, (await agent.ok("GET", "/v1/sandboxes")).items.length]).toMatchObject([GATED, 1]);
  await decide(asked, "approve");
  const { body } = await create(agent, "rw");
  await agent.handle(body.id).exec("touch out/file");
  expect(existsSync(join(path, "file"))).toBe(true);
  expect([await create(agent, "rw"), await agent.send("POST", `/v1/sandboxes/${body.id}/fork`)]).toMatchObject([
    GATED,
    GATED,
  ]);
  const full = { tier: "full_access" };
  expect(await create(agent, "rw", full)).toMatchObject(refusal(403, "forbidden", { field: "tier" }));
  const trusted = await mint(stack.admin, { tenantId: agent.tenantId, maxTier: "full_access" });
  expect([(await create(trusted, "rw", full)).status, (await create(await mint(trusted), "rw", full)).status]).toEqual([
    201, 403,
  ]);
});

test("a webhook announces approvals with a standard signature, and is tried again", async () => {
  const heard = [];
  const server = createServer(async (request, response) => {
    heard.push({ body: await text(request), headers: request.headers });
    response.writeHead(heard.length === 1 ? 500 : 204).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close());
  await once(server, "listening");
  const webhookUrl = `http://127.0.0.1:${server.address().port}/`;
  const { agent, boss, decide, count } = await gatedSandbox();
  expect(await boss.send("PATCH", "/v1/settings", { webhookUrl })).toMatchObject(refusal(403, "forbidden"));
  const admin = await mint(stack.admin, { tenantId: agent.tenantId, scopes: ["admin"] });
  const { webhookSecret } = await admin.ok("PATCH", "/v1/settings", { webhookUrl });
  expect(await boss.ok("GET", "/v1/settings")).not.toHaveProperty("webhookSecret");
  const asked = await count();
  await expect.poll(() => heard).toHaveLength(2);
  await decide(asked, "deny");
  await expect.poll(() => heard).toHaveLength(3);
  const events = heard.map(({ body, headers }) => new Webhook(webhookSecret).verify(body, headers));
  const data = { id: asked.body.error.approvalId, action: "exec.start" };
  expect(events).toMatchObject(["pending", "pending", "denied"].map((state) => ({ type: `approval.${state}`, data })));
});
