import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { cliFor, startCli } from "./cli.ts";
import { C_PROGRAM, useStack } from "./fixture.ts";

const the = useStack();
const { start, sandplane } = cliFor(the);
const json = async (...args) => JSON.parse((await sandplane([...args, "--json"])).stdout);

/** A state folder as `sandplane up` leaves it. */
async function savedCredentials(text) {
  const home = await mkdtemp(join(tmpdir(), "sandplane-cli-"));
  onTestFinished(() => rm(home, { recursive: true }));
  const base = join(home, "sandplane");
  const { url, token, adminToken } = the.stack;
  await mkdir(base);
  await writeFile(join(base, "credentials.json"), text ?? JSON.stringify({ url, token, adminToken }));
  return { base, env: { XDG_STATE_HOME: home } };
}

test("a C program is written, compiled and run in a named sandbox, with live output", async () => {
  const id = (await sandplane(["create", "--name", "job"])).stdout.trim();
  await sandplane(["exec", "job", "-i", "-c", "cat > hello.c"], { stdin: C_PROGRAM });
  expect(await sandplane(["exec", id, "--", "cc", "-o", "hello", "hello.c"])).toMatchObject({ code: 0, stderr: "" });
  const cli = start(["exec", "job", "-i", "--", "./hello"]);
  await cli.printed("who is there?\n");
  cli.child.stdin.write("world\n");
  expect(await cli.done).toMatchObject({ code: 0, stdout: "who is there?\nhello, world\n" });

  expect((await json("ls", "job")).map(({ command }) => command)).toEqual([
    "./hello",
    "cc -o hello hello.c",
    "cat > hello.c",
  ]);
  const removal = await sandplane(["rm", "absent", "job"]);
  expect(removal).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('no sandbox has the id or name "absent"'),
  });
  expect(await json("ls")).toEqual([]);
  expect((await sandplane(["logs", id])).stdout).toBe("who is there?\nhello, world\n");
});

test("logs shows a detached exec so far, or follows it to its end", async () => {
  const sandbox = await the.sandbox();
  const command = "echo warning >&2; echo first; until [ -e go ]; do sleep 0.05; done; echo last; exit 4";
  const { id } = await json("exec", sandbox.id, "--detach", "-c", command);
  const follower = start(["logs", sandbox.id, "--follow"]);
  await follower.printed("first");
  expect(await sandplane(["logs", sandbox.id, id])).toMatchObject({ code: 0, stdout: "first\n", stderr: "warning\n" });
  await sandbox.exec("touch go");
  expect(await follower.done).toMatchObject({ code: 4, stdout: "first\nlast\n" });
  expect((await json("logs", sandbox.id, id)).end).toEqual({ reason: "exited", exitCode: 4 });
});

test("output that the runner has dropped is stated", async () => {
  const sandbox = await the.sandbox();
  const total = LIMITS.spoolBytes + 40_000_000;
  const exec = await sandbox.start(`head -c ${total} /dev/zero`);
  await exec.wait();
  const { code, details } = await exec
    .events()
    .next()
    .catch((error) => error);
  expect(code).toBe("output_dropped");
  const stated = `${details.firstOffset} bytes of stdout, from offset 0, are missing`;
  for (const flags of [[], ["--follow"]]) {
    const { bytes, stderr } = await sandplane(["logs", sandbox.id, ...flags]);
    expect([bytes.length, stderr]).toEqual([total - details.firstOffset, expect.stringContaining(stated)]);
  }
});

test("exec kills its command when stdout closes", async () => {
  const sandbox = await the.sandbox();
  const cli = start(["exec", sandbox.id, "--id", "chatty", "--", "yes"]);
  await cli.printed("y\n");
  cli.child.stdout.destroy();
  expect(await cli.done).toMatchObject({ code: 141, stderr: "" });
  expect((await sandbox.execs.handle("chatty").wait()).end).toEqual({ reason: "killed" });
});

test("control characters in users' text are shown, not obeyed", async () => {
  const note = "\u001b[2J\u009b\u202e\nnext";
  await the.sandbox({ labels: { note } });
  expect((await sandplane(["ls", "--label", "note"])).stdout).toContain("note=\\u001b[2J\\u009b\\u202e\\nnext\n");
  const { stdout } = await sandplane(["ls", "--label", "note", "--json"]);
  expect(stdout).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(stdout)[0].labels).toEqual({ note });
});

test("administration uses the saved admin token", async () => {
  const { base } = await savedCredentials();
  const admin = async (...args) => (await sandplane([...args, "--base", base])).stdout.trim();
  const tenant = await admin("tenants", "create", "acme", "--memory", "2g");
  await admin("tenants", "update", tenant, "--sandboxes", "3");
  expect(await admin("tenants", "ls")).toMatch(/acme +0\/3 +\S+ +0\/2048/);

  const token = await admin("tokens", "create", "viewer", "--tenant", tenant, "--scopes", "read", "--expires", "1d");
  expect((await sandplane(["create"], { env: { SANDPLANE_TOKEN: token } })).stderr).toContain("(forbidden)");
  const [{ id }] = JSON.parse(await admin("tokens", "ls", "--tenant", tenant, "--json"));
  await admin("tokens", "revoke", id);
  expect(await admin("tokens", "ls", "--tenant", tenant)).toMatch(/viewer +\w+ +read +- +\S+Z +\S+Z$/);

  const runner = JSON.parse(await admin("runners", "create", "spare", "--label", "rack=2", "--json"));
  expect(await admin("runners", "ls")).toMatch(/spare +pending .* rack=2/);
  await admin("runners", "rm", runner.id);
  expect(await admin("runners", "ls")).not.toContain("spare");
});

test("the saved token is used for its own URL, and never sent to another", async () => {
  const { env } = await savedCredentials();
  expect((await startCli(["ls"], env).done).code).toBe(0);
  expect((await startCli(["ls"], { ...env, SANDPLANE_URL: `${the.stack.url}/` }).done).code).toBe(0);
  const { proxy } = await the.proxied();
  const other = await startCli(["ls"], { ...env, SANDPLANE_URL: proxy.url }).done;
  expect(other).toMatchObject({ code: 125, stderr: expect.stringContaining("set SANDPLANE_TOKEN") });
  expect(proxy.requests).toEqual([]);
});

test("missing or broken credentials are named, and not quoted", async () => {
  const { base, env } = await savedCredentials('{"token": sp_secret}');
  expect((await startCli(["ls"], env).done).stderr).toBe(
    `sandplane: cannot read ${base}/credentials.json: it is not JSON\n`,
  );
  expect((await startCli(["ls"], { XDG_STATE_HOME: base }).done).stderr).toContain('run "sandplane up"');
});
