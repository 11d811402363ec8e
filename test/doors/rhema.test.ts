import { execFileSync } from "node:child_process";
import { afterAll, describe, expect, test } from "vitest";
import { atOnce, PROBED_WORKER } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { startStack } from "../support/stack.ts";
import { rhemaClient } from "./support.ts";

const stack = await startStack({ main: PROBED_WORKER });
afterAll(() => stack.stop());
const send = rhemaClient(stack);
const exec = async (command, more = {}, session = "main") =>
  (await send(session, "exec", { command, timeout_secs: 30, ...more })).body;
const named = async (name) => (await stack.api.ok("GET", `/v1/sandboxes?name=${name}`)).items;
const DONE = { status: 200, body: { error: null } };

describe.concurrent("rhema", () => {
  test("every route takes the token", async () => {
    const health = (headers) => fetch(`${stack.url}/rhema/healthz`, { headers });
    expect(await (await health({ "x-rhema-token": stack.token })).json()).toEqual({ ok: true });
    const refused = await health({});
    expect([refused.status, await refused.json()]).toEqual([401, { error: "forbidden" }]);
  });

  test("an exec has the protocol's answer and variables", async () => {
    const command = "echo $GIT_TERMINAL_PROMPT $PAGER $GIT_PAGER $GIT_EDITOR $DEBIAN_FRONTEND; pwd >&2; exit 3";
    const stdout = "0 cat cat false noninteractive\n";
    expect(await exec(command, { cwd: "" })).toEqual({
      exit_code: 3,
      stdout,
      stderr: "/workspace\n",
      timed_out: false,
    });
    expect(await exec("kill -SEGV $$")).toMatchObject({ exit_code: 139, timed_out: false });
    expect(await exec("sleep 60", { timeout_secs: 0.1 })).toMatchObject({ exit_code: 137, timed_out: true });
  });

  test("a timeout may pass the profile's longest wait, and each stream keeps its last 50 KiB", async () => {
    const { stdout, stderr } = await exec("yes € | tr -d '\\n' | head -c 3000000; echo end >&2", { timeout_secs: 900 });
    expect([stdout, stderr]).toEqual(["€".repeat(Math.floor((50 * 1024) / 3)), "end\n"]);
  });

  test("paths are within the session's root", async () => {
    const content_base64 = Buffer.alloc(2_000_000, "\0\xff\r\n", "latin1").toString("base64");
    expect(await send("main", "put", { path: "/a/b/c", content_base64 })).toEqual(DONE);
    expect((await send("main", "get", { path: "/a/b/c" })).body).toEqual({ content_base64, error: null });
    expect((await exec("pwd; ls; : > empty", { cwd: "/a/b" })).stdout).toBe("/workspace/a/b\nc\n");
    expect((await send("main", "get", { path: "/a/b/empty" })).body.content_base64).toBe("");
    expect((await send("main", "get", { path: "/etc/passwd" })).status).toBe(404);
    expect((await send("main", "exec", { command: "true", cwd: "/absent" })).status).toBe(400);
  });

  test.for([
    ["get", { path: "/a/../../b" }, "path: must not hold .."],
    ["exec", { command: "true", cwd: ".." }, "cwd: must not hold .."],
    ["put", { path: "/a", content_base64: "*" }, "content_base64: must be base64"],
    ["seed", {}, "body: give either git or tarball_base64"],
    ["seed", { git: "file:///etc" }, "git: must be an http or https URL"],
  ])("a bad %s makes no sandbox", async ([verb, body, error]) => {
    expect(await send("bad", verb, body)).toEqual({ status: 400, body: { error } });
    expect(await named("bad")).toEqual([]);
  });

  test("a seed lands in the root", async () => {
    const tarball_base64 = execFileSync("tar", ["-czC", import.meta.dirname, "support.ts"]).toString("base64");
    expect(await send("main", "seed", { tarball_base64, tarball_name: "source.tar.gz" })).toEqual(DONE);
    expect((await exec("ls support.ts")).exit_code).toBe(0);
  });

  test("first uses that race share one sandbox, even within a quota of one", async () => {
    const tenant = await stack.addTenant({ sandboxes: 1 });
    const own = rhemaClient(tenant);
    const answers = await atOnce(6, (at) => own("main", "put", { path: `/${at}`, content_base64: "" }));
    expect(answers).toEqual(Array(6).fill(DONE));
    expect((await own("main", "exec", { command: "echo *" })).body.stdout).toBe("0 1 2 3 4 5\n");
  });

  test("sessions that are no valid names are kept apart", async () => {
    const sessions = [`${"x".repeat(200)}/\n1`, `${"x".repeat(200)}/\n2`];
    for (const session of sessions) await exec("echo once >> log", {}, session);
    for (const session of sessions) expect((await exec("cat log", {}, session)).stdout).toBe("once\n");
  });

  test("a session is the sandbox of its name, and starts afresh once that has gone", async ({ expect }) => {
    const first = await stack.api.create({ name: "made", env: { MADE: "before" } });
    expect((await exec("echo $MADE", {}, "made")).stdout).toBe("before\n");
    // No request of this isolate sees it expire.
    await stack.api.ok("PATCH", first.path, { ttlMs: 200 });
    await expect.poll(async () => (await exec("echo $MADE", {}, "made")).stdout, { timeout: 10_000 }).toBe("\n");
    await stack.api.handle((await named("made"))[0].id).delete();
    expect((await exec("true", {}, "made")).exit_code).toBe(0);
  });
});

test("a warm call asks nothing of D1", async () => {
  const queries = async () => (await probeOf(stack).seen()).workerQueries;
  // The token's lease may end in any one round.
  const round = async () => {
    const before = await queries();
    await exec("true");
    await send("main", "put", { path: "/warm", content_base64: "" });
    await send("main", "get", { path: "/absent" });
    return (await queries()) - before;
  };
  await expect.poll(round, { timeout: 10_000 }).toBe(0);
});
