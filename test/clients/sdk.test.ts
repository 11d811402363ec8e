import { randomBytes } from "node:crypto";
import { expect, test, vi } from "vitest";
import { Sandplane, SandplaneError } from "../../client/sdk/index.ts";
import { bytesIn, C_PROGRAM, collect, EXITED_0, useStack } from "./fixture.ts";

const the = useStack();

test("a C program is written by one exec, compiled by the next and run by a third with live output", async () => {
  const sandbox = await the.sandbox();
  await sandbox.exec("cat > hello.c", { stdin: C_PROGRAM });
  expect(await sandbox.exec(["cc", "-o", "hello", "hello.c"])).toMatchObject({ end: EXITED_0, stderr: "" });
  const exec = await sandbox.start("./hello", { openStdin: true });
  const events = exec.events();
  expect(Buffer.from((await events.next()).value.bytes).toString()).toBe("who is there?\n");
  await exec.write("world\n");
  expect(await collect(events)).toMatchObject({ stdout: Buffer.from("hello, world\n"), end: EXITED_0 });
});

test("a command that fails is a result, not an error", async () => {
  const sandbox = await the.sandbox();
  const exec = await sandbox.exec('echo "$WORD in $PWD"; echo no >&2; exit 3', { env: { WORD: "é" }, cwd: "/tmp" });
  expect(exec).toMatchObject({ end: { reason: "exited", exitCode: 3 }, stdout: "é in /tmp\n", stderr: "no\n" });
});

test("stdin may be text or bytes, whichever way the output is encoded", async () => {
  const sandbox = await the.sandbox();
  const bytes = randomBytes(100_000);
  expect((await sandbox.exec("cat", { stdin: bytes, encoding: "base64" })).stdout).toBe(bytes.toString("base64"));
  expect((await sandbox.exec("cat", { stdin: Buffer.from("né") })).stdout).toBe("né");
  expect((await sandbox.exec("cat", { stdin: "né", encoding: "base64" })).stdout).toBe("bsOp");
});

test("writes follow inline stdin in the order of the calls, and may exceed the limit on a body", async () => {
  const sandbox = await the.sandbox();
  const large = randomBytes(9 * 1024 * 1024);
  const exec = await sandbox.start(["cat"], { stdin: "é", openStdin: true });
  await Promise.all([exec.write(large), exec.write("end"), exec.closeStdin()]);
  const expected = Buffer.concat([Buffer.from("é"), large, Buffer.from("end")]);
  expect((await bytesIn(exec.stdout())).equals(expected)).toBe(true);
});

test("a handle made from an id reads from an offset, writes and kills", async () => {
  const sandbox = await the.sandbox();
  const { id } = await sandbox.start("echo oops >&2; cat", { openStdin: true });
  const exec = sandbox.execs.handle(id);
  await exec.write("abcdef");
  await expect.poll(async () => (await exec.get()).stdout).toBe("abcdef");
  expect((await bytesIn(exec.stdout({ offset: 2, follow: false }))).toString()).toBe("cdef");
  await exec.kill();
  expect((await exec.wait()).end).toEqual({ reason: "killed" });
  const { stdout, stderr } = await collect(exec.events({ from: { stdout: 4, stderr: 1 } }));
  expect([stdout.toString(), stderr.toString()]).toEqual(["ef", "ops\n"]);
  await expect(exec.write("late")).rejects.toMatchObject({ code: "conflict" });
});

test("aborting or cancelling stops the waiting, and the process goes on", async () => {
  const sandbox = await the.sandbox();
  const exec = await sandbox.start("echo ready; cat", { openStdin: true });
  const controller = new AbortController();
  const { signal } = controller;
  const events = exec.events({ signal });
  const reader = exec.stdout().getReader();
  await Promise.all([events.next(), reader.read()]);
  const waits = Promise.allSettled([events.next(), exec.wait({ signal }), bytesIn(exec.stderr({ signal }))]);
  const read = reader.read();
  const reason = new Error("enough");
  controller.abort(reason);
  await reader.cancel();
  expect((await waits).map((wait) => wait.reason)).toEqual([reason, reason, reason]);
  expect((await read).done).toBe(true);
  await exec.closeStdin();
  expect((await exec.wait()).end).toEqual(EXITED_0);
});

test("a sandbox is updated, stopped, started by the next exec, and deleted on disposal", async () => {
  const sandbox = await the.sandbox();
  await sandbox.exec("echo kept > file");
  expect((await sandbox.update({ labels: { team: "a" } })).labels).toEqual({ team: "a" });
  expect((await sandbox.stop()).state).toBe("stopped");
  expect((await sandbox.exec("cat file")).stdout).toBe("kept\n");
  await sandbox[Symbol.asyncDispose]();
  expect((await sandbox.refresh()).state).toBe("deleted");
});

test("lists cross pages and keep their filter", async () => {
  const ids = [];
  for (const team of ["x", "x", "y", "x"]) {
    const { id } = await the.sandbox({ labels: { team, paged: "a&b" } });
    if (team === "x") ids.push(id);
  }
  const listing = the.plane.sandboxes.list({ label: ["team=x", "paged=a&b"], pageSize: 2 });
  expect((await listing.page()).items).toHaveLength(2);
  expect((await listing.all()).map(({ id }) => id).sort()).toEqual(ids.sort());

  const sandbox = await listing.first();
  for (const id of ["one", "two", "three"]) await sandbox.exec("true", { id });
  expect((await sandbox.execs.list({ pageSize: 1 }).all()).map(({ id }) => id)).toEqual(["three", "two", "one"]);
});

test("an admin manages tenants, tokens and runners", async () => {
  const { tenants, tokens, runners } = the.admin;
  const { id: tenantId } = await tenants.create({ name: "acme" });
  await tenants.update(tenantId, { quota: { sandboxes: 0 } });
  expect((await tenants.get(tenantId)).quota.sandboxes).toBe(0);

  const { id, token } = await tokens.create({ name: "ci", tenantId });
  const refusal = await new Sandplane({ url: the.stack.url, token }).sandboxes.create().catch((error) => error);
  expect(refusal).toBeInstanceOf(SandplaneError);
  expect(refusal).toMatchObject({ code: "quota_exceeded", status: 429 });
  await tokens.revoke(id);
  expect(await tokens.list({ tenantId }).all()).toMatchObject([{ id, revokedAt: expect.any(String) }]);

  const runner = await runners.create({ name: "spare" });
  expect((await runners.get(runner.id)).state).toBe("pending");
  await runners.delete(runner.id);
  await expect(runners.get(runner.id)).rejects.toMatchObject({ code: "not_found" });
});

test("settings come from the environment, and bad ones are refused without being quoted", async () => {
  const { url, token } = the.stack;
  vi.stubEnv("SANDPLANE_URL", `${url}/`);
  vi.stubEnv("SANDPLANE_TOKEN", `${token}\n`);
  expect((await new Sandplane().sandboxes.list().page()).items).toEqual([]);
  vi.stubEnv("SANDPLANE_TOKEN", "");
  expect(() => new Sandplane()).toThrow("set SANDPLANE_TOKEN");
  vi.unstubAllEnvs();
  expect(() => new Sandplane({ url, token: "top\nsecret" })).toThrow(/^the token must be one line of ASCII text$/);
  expect(() => new Sandplane({ url: "http://me:secret@127.0.0.1", token })).toThrow(/^the url must (?!.*secret)/);
  await expect(the.plane.sandboxes.get("..")).rejects.toMatchObject({ code: "invalid" });
});
