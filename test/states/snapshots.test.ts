import { beforeAll, test, vi } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { apiClient } from "../support/api.ts";
import { describeBothUsers, NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import { tenantBehindProxy } from "../support/link-proxy.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn } from "../support/stand-in.ts";

vi.setConfig({ maxConcurrency: 3 });
const stack = useStack();

const FILL = `mkdir -p src/empty && echo code >src/main && chmod 750 src/main && ln src/main hard && ln -s src/main soft
  echo locked >locked && chmod 000 locked && echo home >~/.rc && echo scratch >/tmp/scratch
  python3 -c 'import os; os.setxattr("hard", "user.note", b"\\0kept")'`;
const DESCRIBE = `find /workspace /home/user /tmp -mindepth 1 -printf '%p %y %m %n %l\\n' | sort; cat hard ~/.rc /tmp/scratch
  python3 -c 'import os; print(os.getxattr("src/main", "user.note"))'`;

/** Rewrites two files in turn, so that at any one moment the first is never behind the second, nor far ahead. */
const WRITER = `mkdir m; touch m/{1..2000}; for ((i = 1; ; i++)); do echo $i >>a; echo $i >>z; done`;
const LEAD = "echo $(($(wc -l <a) - $(wc -l <z)))";

const objectsOf = async (id) =>
  (await (await stack.miniflare.getR2Bucket("SNAPSHOTS")).list({ prefix: `snapshots/${id}/` })).objects;

describeBothUsers((user) => {
  let api = stack.api;
  let elsewhere = "";
  const snapshotOf = (sandbox, body = {}) => api.ok("POST", `${sandbox.path}/snapshots`, body);
  const forkOf = async (sandbox, body = {}) => api.handle((await api.ok("POST", `${sandbox.path}/fork`, body)).id);
  const copiesOf = async (sandbox) => [
    await forkOf(sandbox),
    await api.create({ snapshot: (await snapshotOf(sandbox)).id }),
  ];
  const HERE = { runnerLabels: { host: "a" } };
  beforeAll(async () => {
    api = await stack.addTenant();
    await stack.addRunner({ ...user, register: { tenantId: api.tenantId, labels: { host: "a" } } });
    // Always an ordinary user's, so that a root daemon's snapshot also moves between the two kinds.
    elsewhere = (await stack.addRunner({ ordinary: true, register: { tenantId: api.tenantId, labels: { host: "b" } } }))
      .id;
  });

  test("a snapshot outlives its sandbox, and restores on another runner with modes, links and xattrs", async ({
    expect,
  }) => {
    const sandbox = await api.create({ ...HERE, limits: { diskMb: 100 } });
    expect((await sandbox.exec(FILL)).end.exitCode).toBe(0);
    const before = await sandbox.exec(DESCRIBE);
    const { status, body: snapshot } = await api.send("POST", `${sandbox.path}/snapshots`, { name: "first" });
    expect({ status, snapshot }).toMatchObject({
      status: 201,
      snapshot: { name: "first", sandboxId: sandbox.id, diskMb: 100 },
    });
    await sandbox.delete();

    const restored = await api.create({ snapshot: snapshot.id, runnerLabels: { host: "b" } });
    expect(await restored.get()).toMatchObject({ runnerId: elsewhere, snapshot: snapshot.id, limits: { diskMb: 100 } });
    expect(await restored.exec(DESCRIBE)).toMatchObject({ stdout: before.stdout, stderr: "" });
    expect((await restored.exec("chmod 600 locked; cat locked")).stdout).toBe("locked\n");
    expect((await api.ok("GET", "/v1/snapshots")).items).toContainEqual(snapshot);

    await api.ok("DELETE", `/v1/snapshots/${snapshot.id}`);
    expect(await objectsOf(snapshot.id)).toEqual([]);
    expect(await api.send("POST", "/v1/sandboxes", { snapshot: snapshot.id })).toMatchObject(refusal(404, "not_found"));
  });

  test("a fork has its source's files and settings, and then the two go their own ways", async ({ expect }) => {
    const source = await api.create({ ...HERE, name: "source", env: { A: "1", B: "2" }, limits: { memoryMb: 128 } });
    await source.exec(FILL);
    const fork = await forkOf(source, { env: { B: "3" } });
    expect(await fork.get()).toMatchObject({ name: null, forkOf: source.id, limits: { memoryMb: 128 } });
    expect((await fork.exec(DESCRIBE)).stdout).toBe((await source.exec(DESCRIBE)).stdout);
    for (const each of [source, fork]) await each.exec("echo $A$B >>hard");
    expect((await source.exec("cat src/main")).stdout).toBe("code\n12\n");
    await source.delete();
    expect((await fork.exec("cat src/main")).stdout).toBe("code\n13\n");
  });

  test("snapshots and forks of a busy sandbox show one moment, and it carries on", async ({ expect }) => {
    const sandbox = await api.create({ ...HERE, limits: { cpus: 0.2 } });
    const writer = await sandbox.start(WRITER);
    await sandbox.exec("until [ -s z ]; do sleep 0.05; done");
    for (const copy of await copiesOf(sandbox)) expect((await copy.exec(LEAD)).stdout).toMatch(/^[01]\n$/);
    expect((await sandbox.exec("n=$(wc -l <z); until [ $(wc -l <z) -gt $n ]; do sleep 0.05; done")).end.exitCode).toBe(
      0,
    );
    expect((await api.ok("GET", writer)).end).toBeNull();
    await sandbox.delete();
  });

  test.for(["pause", "stop"])("a sandbox can be copied after a %s", async (action, { expect }) => {
    const sandbox = await api.create(HERE);
    await sandbox.exec("echo kept >file");
    await api.ok("POST", `${sandbox.path}/${action}`);
    for (const copy of await copiesOf(sandbox)) expect((await copy.exec("cat file")).stdout).toBe("kept\n");
    expect(await stateOf(sandbox)).toBe(action === "pause" ? "paused" : "running");
  });

  test("a snapshot in several parts survives cut links, and a damaged one fails the create", async ({ expect }) => {
    const { api, proxy } = await tenantBehindProxy(stack, user);
    const sandbox = await api.create();
    const { stdout } = await sandbox.exec(
      `head -c ${(LIMITS.snapshotPartBytes * 1.1) | 0} /dev/urandom >big; sha256sum big`,
    );
    const cutSoon = (work) => Promise.all([work, ...[50, 300].map((ms) => setTimeout(proxy.cut, ms))]);
    const [{ id }] = await cutSoon(api.ok("POST", `${sandbox.path}/snapshots`));
    expect(await objectsOf(id)).toHaveLength(2);
    const [restored] = await cutSoon(api.create({ snapshot: id }));
    expect((await restored.exec("sha256sum big")).stdout).toBe(stdout);
    await Promise.all([sandbox.delete(), restored.delete()]);

    await probeOf(stack).sql("UPDATE snapshots SET sha256 = ? WHERE id = ?", "0".repeat(64), id);
    const damaged = await api.send("POST", "/v1/sandboxes", { snapshot: id });
    expect(damaged).toMatchObject(refusal(500, "start_failed", { message: expect.stringContaining("damaged") }));
    expect(await api.ok("GET", `/v1/sandboxes/${damaged.body.error.sandboxId}`)).toMatchObject({ state: "failed" });
    expect(await usedBy(api)).toEqual(NOTHING_USED);
    proxy.close();
  });

  test("a restore or a fork into too small a disk fails", async ({ expect }) => {
    const sandbox = await api.create(HERE);
    await sandbox.exec("yes | head -c 40M >big");
    const limits = { diskMb: 16 };
    const answers = [
      await api.send("POST", "/v1/sandboxes", { snapshot: (await snapshotOf(sandbox)).id, limits }),
      await api.send("POST", `${sandbox.path}/fork`, { limits }),
    ];
    for (const { body } of answers) expect(body.error?.code ?? body.state).toMatch(/^(too_large|disk_full)$/);
  });

  test("a create that does not wait is filled before its first exec, and a name remembers its source", async ({
    expect,
  }) => {
    const sandbox = await api.create(HERE);
    await sandbox.exec("echo kept >file");
    const [first, second] = [await snapshotOf(sandbox), await snapshotOf(sandbox)];
    const restored = await api.create({ name: "restored", snapshot: first.id, wait: false });
    expect((await restored.exec("cat file")).stdout).toBe("kept\n");
    expect((await api.create({ name: "restored", snapshot: first.id })).id).toBe(restored.id);
    const again = await api.send("POST", "/v1/sandboxes", { name: "restored", snapshot: second.id });
    expect(again).toMatchObject(refusal(409, "conflict", { field: "snapshot" }));
  });

  test("requests with one key make one snapshot", async ({ expect }) => {
    const { path } = await api.create(HERE);
    const take = (body) => api.send("POST", `${path}/snapshots`, body, { "idempotency-key": "once" });
    const answers = [...(await Promise.all([take({}), take({})])), await take({})];
    expect(answers).toEqual(Array(3).fill({ status: 201, body: answers[0].body }));
    expect(await take({ name: "other" })).toMatchObject(refusal(409, "conflict"));
  });

  test("no other tenant, and no runner without cause, can reach a snapshot", async ({ expect }) => {
    const { id } = await snapshotOf(await api.create(HERE));
    const stranger = await stack.addTenant();
    const runner = apiClient(stack.url, (await addStandIn(stack, { tenantId: stranger.tenantId })).credential);
    const attempts = [
      stranger.send("GET", `/v1/snapshots/${id}`),
      stranger.send("DELETE", `/v1/snapshots/${id}`),
      stranger.send("POST", "/v1/sandboxes", { snapshot: id }),
      runner.send("GET", `/v1/runners/snapshots/${id}/0`),
      runner.send("PUT", `/v1/runners/snapshots/${id}/0`, Buffer.from("forged")),
    ];
    for (const answer of await Promise.all(attempts)) expect(answer).toMatchObject(refusal(404, "not_found"));
    expect((await stranger.ok("GET", "/v1/snapshots")).items).toEqual([]);
  });

  test("a hub's alarm removes a snapshot that was never finished", async ({ expect }) => {
    const { id } = await snapshotOf(await api.create(HERE));
    await probeOf(stack).sql("UPDATE snapshots SET state = 'creating', created_at = 0 WHERE id = ?", id);
    await probeOf(stack).ringAlarm(elsewhere);
    expect(await objectsOf(id)).toEqual([]);
  });
});
