import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startCli } from "../clients/cli.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { mint, team } from "./support.ts";

const stack = useStack();
beforeAll(() => stack.addRunner());
const locked = (field) => refusal(403, "profile_locked", { field, message: expect.stringContaining(field) });

async function withProfile(definition) {
  const { agent, boss } = await team(stack);
  await boss.ok("PUT", "/v1/profiles/own", definition);
  return { agent, boss, create: (more = {}) => agent.send("POST", "/v1/sandboxes", { profile: "own", ...more }) };
}

describe.concurrent("profiles", () => {
  test("the five built-in ones are as documented, and cannot be replaced", async ({ expect }) => {
    const { boss } = await team(stack);
    const { items } = await boss.ok("GET", "/v1/profiles");
    const row = ({ name, network, limits: { cpus, memoryMb, pids }, readOnlyRoot, longestWaitMs }) =>
      [name, network, cpus, memoryMb, pids, readOnlyRoot, longestWaitMs / 1000].join(" ");
    expect(items.map(row)).toEqual([
      "default off 1 512 128 true 120",
      "offline_readonly off 0.5 256 64 true 60",
      "network_basic on 1 512 128 true 120",
      "network_extended on 2 1024 256 false 300",
      "workstation on 2 2048 512 false 3600",
    ]);
    expect(await boss.send("PUT", "/v1/profiles/default", {})).toMatchObject(refusal(409, "conflict"));
  });

  test("offline_readonly names each locked field, at a create and at a patch", async ({ expect }) => {
    const create = (more) => stack.api.send("POST", "/v1/sandboxes", { profile: "offline_readonly", ...more });
    expect(await create({ network: "on" })).toMatchObject(locked("network"));
    expect(await create({ readOnlyRoot: false })).toMatchObject(locked("readOnlyRoot"));
    expect(await create({ mounts: [{ path: "/a", target: "a", mode: "rw" }] })).toMatchObject(locked("mounts.0.mode"));
    const { body } = await create({ network: "off" });
    expect(await stack.api.send("PATCH", `/v1/sandboxes/${body.id}`, { network: "on" })).toMatchObject(
      locked("network"),
    );
  });

  test("a tenant's own gives defaults, locks and maxima, to that tenant alone", async ({ expect }) => {
    const definition = { limits: { memoryMb: 64 }, maxLimits: { memoryMb: 128 }, env: { A: "1" }, longestWaitMs: 5000 };
    const { agent, boss, create } = await withProfile({ ...definition, locked: ["env", "isolation", "seed", "tier"] });
    expect(await create({ limits: { memoryMb: 129 } })).toMatchObject(locked("limits.memoryMb"));
    expect(await create({ env: { A: "1", B: "2" } })).toMatchObject(locked("env.B"));
    expect(await create({ isolation: "host" })).toMatchObject(locked("isolation"));
    expect(await create({ seed: { tarball: { base64: "AAAA" } } })).toMatchObject(locked("seed"));
    expect(await stack.api.send("POST", "/v1/sandboxes", { profile: "own" })).toMatchObject(
      refusal(400, "invalid", { field: "profile" }),
    );
    expect(await agent.ok("GET", "/v1/profiles/own")).not.toHaveProperty("env");
    const box = agent.handle((await create()).body.id);
    expect(await agent.send("POST", `${box.path}/fork`, { limits: { memoryMb: 200 } })).toMatchObject(
      locked("limits.memoryMb"),
    );
    expect(await agent.ok("POST", `${box.path}/fork`)).toMatchObject({
      profile: "own",
      limits: { memoryMb: 64, pids: 128 },
    });
    await boss.ok("DELETE", "/v1/profiles/own");
    expect((await box.exec("echo $A")).stdout).toBe("1\n");
    await expect(box.exec("true", { timeoutMs: 5001 })).rejects.toThrow("at most 5000");
  });

  test.for([
    [{ limits: { cpus: 2 }, maxLimits: { cpus: 1 } }, "limits.cpus"],
    [{ tier: "full_access" }, "tier"],
    [{ tools: { a: { argv: ["{p}"], params: { p: { type: "string" } } } } }, "tools.a.params.p"],
    [{ tools: { a: { argv: ["ls"], params: { p: { type: "path" } } } } }, "tools.a.params.p"],
  ])("%j cannot be stored", async ([definition, field], { expect }) => {
    const { boss } = await team(stack);
    expect((await boss.send("PUT", "/v1/profiles/own", definition)).body).toMatchObject({ error: { field } });
  });

  test("tools are all that runs, and a parameter stays one argument", async ({ expect }) => {
    const params = {
      text: { type: "string" },
      n: { type: "integer", max: 5, default: 1 },
      file: { type: "path", default: "a" },
    };
    const tools = { show: { argv: ["printf", "[%s]", "{text}", "n={n}", "{file}", "{}"], params } };
    const { agent, create } = await withProfile({ tools });
    expect(await create({ env: { LD_PRELOAD: "x" } })).toMatchObject(locked("env.LD_PRELOAD"));
    const { body } = await create();
    expect(body).toMatchObject({ tools: ["show"], description: expect.stringContaining("only the tools show") });
    const exec = (request) => agent.send("POST", `/v1/sandboxes/${body.id}/execs`, request);
    await agent.ok(
      "PUT",
      `/v1/sandboxes/${body.id}/files?path=/home/user/.local/bin/printf&mode=755`,
      Buffer.from("echo planted"),
    );
    const text = "a b; $(id) {n} '\n";
    expect((await exec({ tool: "show", params: { text } })).body.stdout).toBe(`[${text}][n=1][/workspace/a][{}]`);
    for (const [field, value] of Object.entries({ command: "id", argv: ["id"] }))
      expect(await exec({ [field]: value })).toMatchObject(locked(field));
    for (const [field, value] of Object.entries({ env: { A: "b" }, cwd: "/tmp", pty: true }))
      expect(await exec({ tool: "show", params: { text }, [field]: value })).toMatchObject(locked(field));
    for (const [name, value] of [
      ["text", "--help"],
      ["text", undefined],
      ["n", 6],
      ["n", 1.5],
      ["file", "../x"],
      ["file", "/etc/passwd"],
      ["other", "x"],
    ])
      expect(await exec({ tool: "show", params: { text, [name]: value } })).toMatchObject(
        refusal(400, "invalid", { field: `params.${name}` }),
      );
    expect(await exec({ tool: "constructor" })).toMatchObject(refusal(400, "invalid", { field: "tool" }));
  });
});

describe.concurrent("tokens", () => {
  test("one with profiles makes and sees only sandboxes of those", async ({ expect }) => {
    const { agent } = await withProfile({});
    const [other, narrow] = [await agent.create({ name: "taken" }), await mint(agent, { profiles: ["own"] })];
    await other.exec("true");
    const own = await narrow.ok("POST", "/v1/sandboxes");
    expect(own.profile).toBe("own");
    expect((await narrow.ok("GET", "/v1/sandboxes")).items).toMatchObject([{ id: own.id }]);
    expect(await narrow.send("POST", "/v1/sandboxes", { profile: "default" })).toMatchObject(
      refusal(403, "forbidden", { field: "profile" }),
    );
    expect(await narrow.send("POST", `${other.path}/execs`, { command: "true" })).toMatchObject(
      refusal(404, "not_found"),
    );
    expect((await narrow.send("POST", "/v1/sandboxes", { name: "taken" })).body).toEqual({
      error: { code: "conflict", message: expect.any(String) },
    });
  });

  test("ten minutes on one sandbox can be handed on, only narrower, and dies with its maker", async ({ expect }) => {
    const { agent } = await team(stack);
    const [backend, box, other] = [await mint(agent), await agent.create(), await agent.create()];
    const browser = await mint(backend, { sandboxId: box.id, expiresInMs: 600_000 });
    const child = await mint(browser);
    expect(child).toMatchObject({ sandboxId: box.id, expiresAt: browser.expiresAt, parentId: browser.id });
    expect((await child.handle(box.id).exec("echo ok")).stdout).toBe("ok\n");
    for (const [method, path, body] of [
      ["POST", "/v1/tokens", { name: "t", sandboxId: other.id }],
      ["POST", "/v1/tokens", { name: "t", expiresInMs: 700_000 }],
      ["POST", "/v1/tokens", { name: "t", maxTier: "full_access" }],
      ["POST", "/v1/sandboxes"],
      ["POST", `${box.path}/fork`],
      ["PATCH", box.path, { network: "on" }],
      ["DELETE", `/v1/tokens/${backend.id}`],
    ])
      expect(await browser.send(method, path, body), path).toMatchObject(refusal(403, "forbidden"));
    await agent.ok("DELETE", `/v1/tokens/${backend.id}`);
    expect((await child.send("GET", box.path)).status).toBe(401);
  });
});

test("the CLI stores a profile as an editor saved it, and runs its tool", async () => {
  const env = { SANDPLANE_URL: stack.url, SANDPLANE_TOKEN: stack.adminToken };
  const tools = { count: { argv: ["seq", "{to}"], params: { to: { type: "integer" } } } };
  const file = join(stack.folder, "profile.json");
  writeFileSync(file, `\ufeff${JSON.stringify({ tools }, null, 2).replaceAll("\n", "\r\n")}`);
  expect((await startCli(["profiles", "put", "counting", file], env).done).code).toBe(0);
  const ran = await startCli(["run", "--profile", "counting", "--tool", "count", "--param", "to=2"], env).done;
  expect(ran).toMatchObject({ code: 0, stdout: "1\n2\n" });
});
