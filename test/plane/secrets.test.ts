import { expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { joinStandIn, tenantWithStandIn } from "../support/stand-in.ts";
import { apiRoutes } from "./routes.ts";

// The probe's faults are the whole stack's, so these tests take turns.
const stack = useStack();
const probe = probeOf(stack);
const SECRET = "hunter2-do-not-show";
const env = { KEY: SECRET };

test.for([null, "", "short"])("with ADMIN_TOKEN %j, everything is refused", async (ADMIN_TOKEN) => {
  const runner = await joinStandIn(stack);
  const routes = [...(await apiRoutes(stack)), { method: "GET", path: "/v1/runners/connect" }];
  const notSetUp = refusal(401, "unauthorized", { message: expect.stringContaining("ADMIN_TOKEN") });
  await probe.withEnv({ ADMIN_TOKEN }, async () => {
    for (const token of [String(ADMIN_TOKEN), stack.token, runner.credential]) {
      const api = apiClient(stack.url, token);
      for (const { method, path } of routes) expect(await api.send(method, path), path).toMatchObject(notSetUp);
    }
  });
});

test("a failed query shows its values neither to the caller nor in the log", async () => {
  const { api } = await tenantWithStandIn(stack);
  const answer = await probe.withD1Failing([SECRET], () => api.send("POST", "/v1/sandboxes", { env }));
  expect(answer).toMatchObject(refusal(500, "internal"));
  const log = (await probe.seen()).log.join("\n");
  expect(log).toContain("Network connection lost");
  for (const secret of [SECRET, api.token]) expect(log + JSON.stringify(answer)).not.toContain(secret);
});

test("no answer repeats a token or a variable's value", async () => {
  const { api } = await tenantWithStandIn(stack);
  const answers = [
    await api.send("POST", "/v1/sandboxes", { name: "one", env }),
    await api.send("GET", "/v1/sandboxes"),
    await api.send("POST", "/v1/sandboxes", { name: "one", env: { KEY: `${SECRET}2` } }),
    await api.send("POST", "/v1/sandboxes", { env: { KEY: `${SECRET}\0` } }),
    await api.send("POST", "/v1/sandboxes", Buffer.from(`{"env": ${SECRET}}`)),
    await apiClient(stack.url, SECRET).send("GET", "/v1/sandboxes"),
  ];
  expect(answers.map(({ status }) => status)).toEqual([201, 200, 409, 400, 400, 401]);
  expect(JSON.stringify([answers, (await probe.seen()).log])).not.toContain("hunter2");
});

test.for([
  ["it is deleted", ({ sandbox }) => sandbox.delete()],
  ["its TTL runs out", ({ sandbox }) => probe.sql("UPDATE sandboxes SET expires_at = 1 WHERE id = ?", sandbox.id)],
  ["its runner is removed", ({ runner }) => stack.admin.ok("DELETE", `/v1/runners/${runner.id}`)],
])("the record forgets a sandbox's variables when %s, with the runner away", async ([, end]) => {
  const { api, runner } = await tenantWithStandIn(stack);
  const sandbox = await api.create({ env });
  await runner.drop();
  await end({ sandbox, runner });
  expect((await sandbox.get()).state).toMatch(/deleted|failed/);
  expect(await probe.sql("SELECT env FROM sandboxes WHERE id = ?", sandbox.id)).toEqual([{ env: "{}" }]);
});
