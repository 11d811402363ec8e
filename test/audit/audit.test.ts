import { beforeAll, describe, expect, test } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { AUDIT } from "../../src/audit/limits.ts";
import { startCli } from "../clients/cli.ts";
import { mint, team } from "../policy/support.ts";
import { apiClient } from "../support/api.ts";
import { atOnce, refusal, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn } from "../support/stand-in.ts";
import { fillLog, logOf } from "./support.ts";

const stack = useStack();
const probe = probeOf(stack);
beforeAll(() => stack.addRunner());

describe.concurrent("the audit log", () => {
  test("says who did what and when, and with whose approval", async ({ expect }) => {
    const [{ agent: maker, boss, decide }, began] = [await team(stack), Date.now()];
    const agent = await mint(maker);
    const box = await agent.create({ tier: "read_only" });
    const exec = () => agent.send("POST", `${box.path}/execs`, { argv: ["echo", "a b"] });
    const { id: approvalId } = await decide(await exec(), "approve");
    const ran = await exec();
    await agent.send("GET", `${box.path}/files?path=missing`);
    await agent.send("PUT", "/v1/profiles/own", {});
    await box.get();
    await box.delete();
    const [by, command] = [{ actor: agent.id, sandboxId: box.id, count: 1 }, "echo 'a b'"];
    const entries = (await logOf(boss)).reverse().slice(-7);
    expect(entries).toMatchObject([
      { ...by, action: "sandbox.create", outcome: "ok", details: { tier: "read_only" } },
      { ...by, action: "exec.start", outcome: "refused", code: "approval_required", approvalId, details: { command } },
      { actor: boss.id, action: "approval.decide", approvalId, details: { decision: "approve" } },
      { ...by, action: "exec.start", outcome: "ok", target: ran.body.id, approvalId },
      { ...by, action: "files.read", outcome: "failed", code: "not_found", details: { path: "missing" } },
      { actor: agent.id, action: "profile.put", target: "own", outcome: "refused", code: "forbidden" },
      { ...by, action: "sandbox.delete", outcome: "ok" },
    ]);
    for (const { time } of entries) expect(Date.parse(time)).toBeGreaterThan(began - 1000);
  });

  test("has an exec while it still runs", async ({ expect }) => {
    const { agent, boss } = await team(stack);
    const box = await agent.create();
    const running = box.exec("cat", { id: "long", openStdin: true });
    await expect.poll(() => logOf(boss, "outcome=started")).toMatchObject([{ target: "long" }]);
    await expect
      .poll(async () => (await agent.send("POST", `${box.path}/execs/long/stdin?close=true`)).status)
      .toBe(204);
    await running;
    expect(await logOf(boss, "action=exec.start")).toMatchObject([{ target: "long", outcome: "ok" }]);
  });

  test("holds no secret, variable, input, login or token", async ({ expect }) => {
    const { agent, boss } = await team(stack);
    const hidden = "hidden-value";
    await boss.ok("PUT", "/v1/secrets/KEY", { value: hidden });
    await boss.ok("PUT", "/v1/profiles/own", { env: { A: hidden } });
    await boss.ok("PUT", "/v1/registries/registry.example", { username: "user", password: hidden });
    const hook = await boss.ok("PATCH", "/v1/settings", { webhookUrl: `https://hooks.example/${hidden}` });
    const [box, child] = [await agent.create({ env: { A: hidden } }), await mint(agent, { maxTier: "read_only" })];
    await boss.ok("PATCH", "/v1/settings", { webhookUrl: null });
    await box.exec("echo $A; cat", { env: { B: hidden }, stdin: hidden });
    await box.exec(`API_KEY=${hidden} true 'Bearer ${hidden}' https://u:${hidden}@a.example ${child.token}`);
    await agent.ok("PUT", `${box.path}/files?path=a`, Buffer.from(hidden));
    // Each waits for an approval, so nothing is fetched.
    for (const seed of [
      { git: { url: `https://u:${hidden}@a.example/r` } },
      { tarball: { url: `https://a.example/?${hidden}` } },
    ])
      expect(await child.send("POST", `${box.path}/seed`, seed)).toMatchObject(refusal(403, "approval_required"));
    await agent.send("DELETE", `/v1/tokens/${child.token}`);
    expect((await logOf(boss)).length).toBeGreaterThanOrEqual(13);
    const stored = JSON.stringify(await probe.sql("SELECT * FROM audit WHERE tenant_id = ?", agent.tenantId));
    for (const text of [hidden, child.token, agent.token, hook.webhookSecret]) expect(stored).not.toContain(text);
  });

  test("shows a tenant what an admin did to it, and nothing of another tenant", async ({ expect }) => {
    const [one, other] = [await team(stack), await team(stack)];
    const box = await one.agent.create();
    await other.agent.send("DELETE", box.path);
    expect(await logOf(one.boss, "actor=admin")).toMatchObject([
      { action: "token.create", target: one.boss.id },
      { action: "token.create" },
      { action: "tenant.create", target: one.agent.tenantId },
    ]);
    expect(await logOf(one.boss, "outcome=refused")).toEqual([]);
    const neighbour = await mint(stack.admin, { scopes: ["manage"] });
    for (const reader of [other.boss, neighbour]) {
      expect(JSON.stringify(await logOf(reader))).not.toContain(one.agent.tenantId);
      for (const path of ["/v1/audit", "/v1/audit/export"])
        expect(await reader.send("GET", `${path}?tenantId=${one.agent.tenantId}`)).toMatchObject(
          refusal(404, "not_found"),
        );
    }
    expect((await logOf(neighbour, "actor=admin")).map(({ target }) => target)).toContain(neighbour.id);
    expect(JSON.stringify(await logOf(stack.admin))).toContain(one.boss.id);
    expect(await logOf(stack.admin, `tenantId=${one.agent.tenantId}`)).toEqual(await logOf(one.boss));
  });

  test("takes network denials from a sandbox's own runner alone, and counts repeats", async ({ expect }) => {
    const { agent, boss } = await team(stack);
    const [runner, other] = [await addStandIn(stack, { tenantId: agent.tenantId }), await team(stack)];
    const stranger = await addStandIn(stack, { tenantId: other.agent.tenantId });
    const { id: sandboxId } = await agent.create();
    const denial = { sandboxId, host: "a.example", port: 443, reason: "it is not allowed", count: 2, agoMs: 0 };
    for (const from of [runner, stranger, runner]) await from.hub.request("denials", [denial]);
    expect(await logOf(boss, "action=network.deny")).toMatchObject([
      { actor: runner.id, sandboxId, target: "a.example", outcome: "refused", count: 4, details: { port: 443 } },
    ]);
    expect(await logOf(other.boss, "action=network.deny")).toEqual([]);
  });

  test("stays small under a flood of bad tokens, and loses no count", async ({ expect }) => {
    const { agent, boss } = await team(stack);
    const [dead, flood] = [await mint(agent), AUDIT.distinctRefusals + 30];
    await agent.ok("DELETE", `/v1/tokens/${dead.id}`);
    await atOnce(flood, (n) => dead.send("DELETE", `/v1/sandboxes/revoked${n}`));
    await atOnce(20, (n) => apiClient(stack.url, `sp_${n}`).send("DELETE", "/v1/sandboxes/unknown"));
    const stored = () => probe.sql("SELECT count(*) AS entries, sum(count) AS sum FROM audit WHERE actor = ?", dead.id);
    await expect.poll(stored).toEqual([{ entries: AUDIT.distinctRefusals + 1, sum: flood }]);
    expect(await logOf(boss, `actor=${dead.id}`)).toContainEqual(
      expect.objectContaining({ count: 30, details: { various: true } }),
    );
    expect(await probe.sql("SELECT * FROM audit WHERE sandbox_id = 'unknown'")).toEqual([]);
  });

  test("is filtered, paged and exported by the SDK", async ({ expect }) => {
    const { agent, boss } = await team(stack);
    const [total, from] = [AUDIT.exportPage + 50, Date.now() - 60_000];
    await fillLog(stack, agent.tenantId, from, total);
    const { audit } = new Sandplane({ url: stack.url, token: boss.token });
    const exported = await Array.fromAsync(audit.export({ actor: "filler" }));
    expect(exported.map(({ time }) => Date.parse(time) - from)).toEqual([...Array(total).keys()]);
    expect(await audit.list({ actor: "filler", pageSize: 100 }).all()).toEqual(exported.toReversed());
    const [since, until] = [new Date(from + 10), new Date(from + 13)];
    expect(await audit.list({ since, until }).all()).toEqual(exported.slice(10, 13).reverse());
    expect(await Array.fromAsync(audit.export({ until, after: exported[10].id }))).toEqual(exported.slice(11, 13));
    await expect(audit.list({ since: new Date(Number.NaN) }).all()).rejects.toThrow("since: must be a time");
  });
});

test("the CLI lists and exports, and a command's control characters stay text", async () => {
  const { agent, boss } = await team(stack);
  const [box, command] = [await agent.create({ name: "box" }), "true '\u001b[2J\u009b\n'"];
  await box.exec(command);
  const cli = (...args) => startCli(["audit", ...args], { SANDPLANE_URL: stack.url, SANDPLANE_TOKEN: boss.token }).done;
  const [listed, exported, wrong] = await Promise.all([
    cli("--sandbox", "box", "--since", "1h", "--limit", "1"),
    cli("--export", "--sandbox", box.id),
    cli("--since", "yesterday"),
  ]);
  expect(listed.stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^TIME/),
    expect.stringContaining("exec.start"),
  ]);
  expect(listed.stderr).toContain("raise --limit");
  const entries = exported.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(entries).toMatchObject([{ action: "sandbox.create" }, { details: { command } }]);
  expect((listed.stdout + exported.stdout).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  expect([wrong.code === 0, wrong.stderr]).toEqual([false, expect.stringContaining("--since")]);
});
