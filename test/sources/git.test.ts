import { randomBytes } from "node:crypto";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { ROOT_ONLY } from "../runner/modes.ts";
import type { Api } from "../support/api.ts";
import { describeBothUsers, NOTHING_USED, refusal, stateOf, usedBy, useStack } from "../support/fixture.ts";
import { IS_ROOT, type TestRunner } from "../support/runner.ts";
import { filesHolding, makeCertificate, redirectTo, serve } from "./fixture.ts";
import { ALLOW_LOOPBACK, basic, startGitServer } from "./git-server.ts";

const LOGIN = { username: "robot", password: "pa55 w@rd/%$(id)é" };
const stack = useStack();

const server = await startGitServer();
const open = server.addRepository("open.git", { README: "one\n", "bin/build.sh": "#!/bin/sh\necho built\n" });
open.git("tag", "--annotate", "--message", "First", "v1");
open.git("checkout", "--quiet", "-b", "side");
const side = open.commit({ README: "side\n" });
open.git("update-ref", "refs/pull/1/head", side);
open.git("checkout", "--quiet", "main");
symlinkSync("/usr/bin/env", join(open.folder, "link"));
const second = open.commit({ README: "two\n", random: randomBytes(3_000_000) });
const closed = server.addRepository("closed.git", { README: "private\n" }, LOGIN);
afterAll(() => server.stop());

/** A tenant whose sandboxes go to a runner of its own. */
async function tenantWithRunner(options = {}) {
  const tenant = await stack.addTenant();
  const runner = await stack.addRunner({ env: ALLOW_LOOPBACK, register: { tenantId: tenant.tenantId }, ...options });
  return { tenant, runner };
}

const output = async (sandbox, command: string) => (await sandbox.exec(`{ ${command}; } 2>&1`)).stdout;
const clones = (runner) => readdirSync(join(runner.base, "scratch"));

describeBothUsers(({ ordinary }) => {
  it("clones the default branch, as a normal clone, into a sandbox that has no network", async ({ expect }) => {
    const { tenant, runner } = await tenantWithRunner({ ordinary });
    const sandbox = await tenant.create({ seed: { git: { url: open.url } } });
    expect(await output(sandbox, "bin/build.sh; readlink link; git status -sb; git remote get-url origin")).toBe(
      `built\n/usr/bin/env\n## main...origin/main\n${open.url}\n`,
    );
    expect(await output(sandbox, "git fsck; git rev-list HEAD; git tag")).toBe(`${second}\n${open.first}\nv1\n`);
    expect((await sandbox.exec("git fetch")).end).not.toMatchObject({ exitCode: 0 });
    await expect.poll(() => clones(runner)).toEqual([]);
  });
});

it("keeps a committed file that looks like one that macOS adds to a tar", async () => {
  const { url } = server.addRepository("apple.git", { "._file": Buffer.from([0, 5, 0x16, 7, 1]) });
  const sandbox = await (await tenantWithRunner()).tenant.create({ seed: { git: { url } } });
  expect(await output(sandbox, "wc -c ._file; git status --short")).toBe("5 ._file\n");
});

describe("a git seed", () => {
  let runner: TestRunner;
  let tenant: Api;
  beforeAll(async () => {
    ({ tenant, runner } = await tenantWithRunner());
  });
  const create = (git, more = {}) => tenant.send("POST", "/v1/sandboxes", { seed: { git }, ...more });
  const failed = (text: string, field = "seed.git") =>
    refusal(422, "source_failed", { field, message: expect.stringContaining(text) });

  it.for([
    ["a branch", { ref: "side" }, [side, open.first]],
    ["a tag", { ref: "v1" }, [open.first]],
    ["a commit", { ref: side }, [side, open.first]],
    ["a depth", { depth: 1 }, [second]],
    ["a commit that no branch ends at, with a depth", { ref: open.first, depth: 1 }, [open.first]],
    ["a pull request's ref", { ref: "refs/pull/1/head", depth: 1 }, [side]],
  ])("takes %s", async ([, options, history]) => {
    const sandbox = await tenant.create({ seed: { git: { url: open.url, ...options } } });
    expect(await output(sandbox, "git status --porcelain; git rev-list HEAD")).toBe(`${history.join("\n")}\n`);
    await sandbox.delete();
  });

  it("fails the create with the cause, and frees the quota", async () => {
    const nobody = await serve(() => {});
    nobody.stop();
    expect(await create({ url: open.url, ref: "missing" })).toMatchObject(failed("Remote branch missing not found"));
    expect(await create({ url: `${server.url}/missing.git` })).toMatchObject(failed("not found"));
    expect(await create({ url: nobody.url })).toMatchObject(failed("ECONNREFUSED"));
    expect(await create({ url: closed.url })).toMatchObject(failed("asks for a username and password"));
    expect(await create({ url: closed.url, password: "wrong" })).toMatchObject(failed("refused the credentials"));
    expect(await usedBy(tenant)).toMatchObject(NOTHING_USED);
    await expect.poll(() => clones(runner)).toEqual([]);
  });

  it("fails for a repository that does not fit the sandbox's disk", async () => {
    const { url } = server.addRepository("large.git", { ones: Buffer.alloc(80 * 2 ** 20, 1) });
    const { body } = await create({ url }, { limits: { diskMb: 64 } });
    expect(body.error).toMatchObject({ code: expect.stringMatching(/too_large|disk_full/), field: "seed.git" });
  });

  it("refuses a URL that is not plain http or https, and a ref that looks like an option", async () => {
    for (const git of [{ url: `file://${open.folder}` }, { url: open.folder }, { url: `${open.url}?a=b` }]) {
      expect(await create(git)).toMatchObject(refusal(400, "invalid", { field: "seed.git.url" }));
    }
    expect(await create({ url: open.url, ref: "--help" })).toMatchObject(refusal(400, "invalid"));
  });

  it("connects to no private address that is not listed, even by a redirect", async () => {
    const unlisted = await serve((_, response) => response.end(), { host: "127.0.0.2" });
    const redirecting = await serve(redirectTo(unlisted.url));
    for (const url of [unlisted.url, unlisted.url.replace("http", "https"), redirecting.url]) {
      const message = expect.stringContaining("sources.allowedAddresses");
      expect(await create({ url })).toMatchObject(refusal(403, "forbidden", { field: "seed.git", message }));
    }
    expect(unlisted.seen.connections).toBe(0);
  });

  it("shows a failure in the sandbox's state with wait: false", async () => {
    const answers = [
      await create({ url: open.url }, { wait: false }),
      await create({ url: closed.url }, { wait: false }),
    ];
    expect(answers.map(({ status }) => status)).toEqual([202, 202]);
    const [good, bad] = answers.map(({ body }) => tenant.handle(body.id));
    await expect.poll(() => stateOf(good)).toBe("running");
    expect(await output(good, "cat README")).toBe("two\n");
    await expect.poll(() => stateOf(bad)).toBe("failed");
    expect(JSON.stringify(await bad.get())).toContain("username and password");
    await good.delete();
  });

  it("stops, and leaves nothing, when the sandbox is deleted meanwhile", async () => {
    const silent = await serve(() => {});
    const { body } = await create({ url: silent.url }, { wait: false });
    await expect.poll(() => silent.seen.requests.length).toBe(1);
    await tenant.handle(body.id).delete();
    await expect.poll(() => [silent.seen.open, clones(runner)]).toEqual([0, []]);
    expect(await usedBy(tenant)).toMatchObject(NOTHING_USED);
  });

  it("comes later, beside other files, but never over a file or a repository", async () => {
    const sandbox = await tenant.create();
    const seed = (path?: string) => tenant.send("POST", `${sandbox.path}/seed`, { git: { url: open.url }, path });
    await sandbox.exec("echo mine >notes; mkdir taken; echo mine >taken/README");
    expect(await seed("taken")).toMatchObject(failed("README", "seed.path"));
    expect([(await seed("new/folder")).status, (await seed()).status]).toEqual([204, 204]);
    expect(await seed()).toMatchObject(failed("already holds a repository", "seed.path"));
    expect(await output(sandbox, "cat notes README new/folder/README taken/*; ls -A taken")).toBe(
      "mine\ntwo\ntwo\nmine\nREADME\n",
    );
  });

  it("leaves its credential nowhere", async () => {
    const inUrl = closed.url.replace("//", `//${LOGIN.username}:${encodeURIComponent(LOGIN.password)}@`);
    const forms = [LOGIN.password, encodeURIComponent(LOGIN.password), basic(LOGIN).slice("Basic ".length)];
    for (const git of [{ url: closed.url, ...LOGIN }, { url: inUrl }]) {
      const sandbox = await tenant.create({ seed: { git } });
      expect(await output(sandbox, "cat README; git remote get-url origin")).toBe(`private\n${closed.url}\n`);
      expect(await output(sandbox, "env; cat .git/config")).not.toMatch(/pa55|extraheader/i);
    }
    const echoing = await serve(({ headers }, response) =>
      response.writeHead(403, { "content-type": "text/plain" }).end(`no ${headers.authorization} ${LOGIN.password}`),
    );
    expect(await create({ url: echoing.url, ...LOGIN })).toMatchObject(failed("no Basic *** ***"));
    // The stack's folder holds D1, the hubs' storage and each runner's base, with its sandboxes' files.
    expect(filesHolding(stack.folder, closed.url)).toMatch(/\.git\/config|disk\.ext4/);
    expect(filesHolding(stack.folder, ...forms)).toBe("");
    expect(forms.filter((form) => runner.log.includes(form))).toEqual([]);
  });

  it("follows a redirect to another origin without its credential", async () => {
    const redirecting = await serve(redirectTo(server.url));
    const before = server.seen.requests.length;
    expect((await create({ url: `${redirecting.url}/open.git`, ...LOGIN })).status).toBe(201);
    expect(await create({ url: `${redirecting.url}/closed.git`, ...LOGIN })).toMatchObject(failed(server.url));
    expect(server.seen.requests.slice(before).filter(({ headers }) => headers.authorization)).toEqual([]);
  });
});

it("removes a clone's guest when the daemon dies during the clone", async () => {
  const { tenant, runner } = await tenantWithRunner();
  const silent = await serve(() => {});
  await tenant.create({ seed: { git: { url: silent.url } }, wait: false });
  await expect.poll(() => silent.seen.requests.length).toBe(1);
  const [slot] = clones(runner);
  await runner.kill();
  await runner.start();
  await expect.poll(() => runner.slots.map(({ id }) => id)).not.toContain(slot);
});

/** Runs the daemon where a host path looks different, in a mount namespace of its own. */
const seeing = (from: string, at: string) => ({
  wrapper: ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', from, at],
});

it.runIf(IS_ROOT)(`clones over https, from a server that the host trusts${ROOT_ONLY}`, async () => {
  const tls = makeCertificate(stack.folder);
  const [trusted, unknown] = [
    await startGitServer({ tls }),
    await startGitServer({ tls: makeCertificate(stack.folder) }),
  ];
  onTestFinished(() => [trusted.stop(), unknown.stop()]);
  const downgrading = await serve(redirectTo(server.url), { tls });
  const { tenant } = await tenantWithRunner(seeing(tls.path, "/etc/ssl/certs/ca-certificates.crt"));
  const create = (url: string) => tenant.create({ seed: { git: { url, ...LOGIN } } });
  const { url } = trusted.addRepository("r.git", { README: "secure\n", random: randomBytes(3_000_000) }, LOGIN);
  expect(await output(await create(url), "cat README")).toBe("secure\n");
  await expect(create(unknown.url)).rejects.toThrow(/source_failed.*certificate/);
  await expect(create(`${downgrading.url}/open.git`)).rejects.toThrow(/source_failed.*Protocol/);
});

it.runIf(IS_ROOT)(`says so when the host has no git${ROOT_ONLY}`, async () => {
  const { tenant } = await tenantWithRunner(seeing("/dev/null", "/usr/bin/git"));
  await expect(tenant.create({ seed: { git: { url: open.url } } })).rejects.toThrow("the runner's host needs git");
});
