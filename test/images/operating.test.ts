import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { Launcher } from "../../runners/backends/launcher.ts";
import { openImages } from "../../runners/daemon/images/index.ts";
import { loadSettings } from "../../runners/daemon/settings.ts";
import { startCli } from "../clients/cli.ts";
import type { Api } from "../support/api.ts";
import { refusal } from "../support/fixture.ts";
import { buildImage, pullSettings, startRegistry, type TestRegistry } from "../support/registry.ts";
import type { TestRunner } from "../support/runner.ts";
import { type Stack, startStack } from "../support/stack.ts";
import {
  draftsIn,
  type Front,
  LOGIN,
  refusedImage,
  runIn,
  startFront,
  stdoutOf,
  storedIn,
  tryImage,
} from "./support.ts";

const SOON = { timeout: 20_000 };
let registry: TestRegistry, front: Front, stack: Stack, api: Api, runner: TestRunner | undefined;
const archives = {};

const publish = (name, mark) => registry.push(name, { script: `echo ${mark} >mark` });
const markOf = async (image) => (await runIn(api, image, "cat /mark")).trim();
const offered = async () => (await api.ok("GET", `/v1/runners/${runner.id}`)).offers.images;

async function startRunner(images = {}, options = {}) {
  const settings = Object.entries(images).map(([key, value]) => [`SANDPLANE__IMAGES__${key}`, `${value}`]);
  const env = { ...pullSettings(front.host), ...Object.fromEntries(settings), ...options.env };
  runner = await stack.addRunner({ ...options, env });
}

function sandplane(args, { stdin = "", env = {} } = {}) {
  const { child, done } = startCli(["images", ...args], {
    SANDPLANE_URL: stack.url,
    SANDPLANE_TOKEN: stack.token,
    ...env,
  });
  child.stdin.end(stdin);
  return done;
}

beforeAll(async () => {
  [registry, stack] = await Promise.all([startRegistry(), startStack({ runner: false })]);
  api = stack.api;
  front = await startFront(registry.host);
  await publish("team/a:1", "a");
  for (const format of ["docker", "oci"]) {
    const source = await buildImage(registry.folder, { script: `echo ${format} >mark`, env: { FROM: format } });
    execFileSync("skopeo", ["--insecure-policy", "copy", "-q", source, `${format}-archive:saved.tar`], {
      cwd: stack.folder,
    });
    archives[format] = join(stack.folder, `my ${format}:1.tar`);
    execFileSync("mv", [join(stack.folder, "saved.tar"), archives[format]]);
  }
}, 120_000);
afterEach(async () => {
  front.reset();
  if (!runner) return;
  await runner.destroy();
  await stack.admin.ok("DELETE", `/v1/runners/${runner.id}`);
  runner = undefined;
});
afterAll(() => Promise.all([stack, registry, front].map((each) => each?.stop())));

test("patterns are read as references are, and a bad one names the setting", () => {
  const allowed = (text) => loadSettings({}, { SANDPLANE__IMAGES__ALLOWED: text }).images.allowed.join(" ");
  expect(allowed("python:* docker.io/* team/* Example.com/team/* alpine system")).toBe(
    "docker.io/library/python:* docker.io/* docker.io/team/* example.com/team/* docker.io/library/alpine:latest system",
  );
  for (const bad of ["*.example.com/*", "example.com*", "a*b"]) expect(() => allowed(bad)).toThrow(/images\.allowed/);
});

test("a tag is checked again: it may move, a registry that is down changes nothing, and one that refuses ends the hit", async () => {
  await Promise.all([publish("moving:1", "first"), startRunner({ REFRESH_MS: 0 })]);
  const image = `${front.host}/moving:1`;
  const old = await api.create({ image });
  await publish("moving:1", "second");
  expect(await markOf(image)).toBe("second");
  await api.ok("POST", `${old.path}/stop`);
  expect(await stdoutOf(old, "cat /mark")).toBe("first\n");
  for (const down of [(reply) => reply.writeHead(503).end(), (reply) => reply.destroy()]) {
    front.intercept = (_, reply) => down(reply);
    expect(await markOf(image)).toBe("second");
  }
  for (const status of [401, 503]) {
    front.intercept = (_, reply) => reply.writeHead(status).end();
    expect(await tryImage(api, image)).toMatchObject(refusedImage(expect.stringContaining(`HTTP ${status}`)));
  }
});

test("the default image is pulled at the start, and only it and the allowed ones are offered", async () => {
  const image = `${front.host}/team/a:1`;
  await startRunner({ DEFAULT: image, ALLOWED: `${front.host}/tools/*`, REFRESH_MS: 0 });
  front.seen = [];
  expect([await markOf(undefined), await markOf(image), front.seen]).toEqual(["a", "a", []]);
  expect(await offered()).toEqual([image, `${front.host}/tools/*`]);
  for (const other of ["system", `${front.host}/team/a:2`]) {
    expect(await tryImage(api, other)).toMatchObject(refusal(503, "no_runner"));
  }
  await runner.kill();
  front.intercept = (_, reply) => reply.destroy();
  await runner.start();
  expect(await markOf(undefined)).toBe("a");
});

test("the runner itself refuses what images.allowed lacks, whatever was placed on it", async () => {
  const settings = loadSettings({}, { SANDPLANE__IMAGES__ALLOWED: `${front.host}/tools/*` });
  const base = join(stack.folder, "alone");
  mkdirSync(base);
  const images = await openImages({ base, settings, launcher: new Launcher(), log: pino({ level: "silent" }) });
  const wanted = { reference: `${front.host}/team/a:1`, tenantId: "default", signal: new AbortController().signal };
  await expect(images.resolve(wanted)).rejects.toThrow("images.allowed does not list it");
});

test("a default image that cannot be had stops the runner, with the fix", async () => {
  const absent = /image absent.*was not found.*sandplane images import --base/;
  await expect(startRunner({ DEFAULT: `${front.host}/nothing:1` })).rejects.toThrow(absent);
});

test("unused images, leftovers and old system images go, and what a sandbox may stand on stays", async () => {
  await Promise.all([publish("team/b:1", "b"), startRunner({ KEEP_MS: 0 })]);
  const systems = () => readdirSync(join(runner.base, "images")).filter((name) => name.startsWith("sy"));
  const current = systems();
  const [stopped, adopted] = await Promise.all([api.create({ image: `${front.host}/team/a:1` }), api.create()]);
  await api.ok("POST", `${stopped.path}/stop`);
  const kept = storedIn(runner);
  await runner.kill();
  const old = ["roots/old", `images/sy${"0".repeat(40)}`].map((path) => join(runner.base, path));
  for (const path of [...old, join(runner.base, "images/drafts/left/image")]) mkdirSync(path, { recursive: true });
  const hosts = join(runner.base, "images", current[0], "root/etc/hosts");
  writeFileSync(hosts, "");
  await runner.start();
  expect(readFileSync(hosts, "utf8")).toContain("localhost");

  expect(await markOf(`${front.host}/team/b:1`)).toBe("b");
  await expect.poll(() => [storedIn(runner), draftsIn(runner)], SOON).toEqual([kept, []]);
  expect(old.filter(existsSync)).toEqual(old);
  expect(await stdoutOf(stopped, "cat /mark")).toBe("a\n");
  await api.ok("POST", `${adopted.path}/stop`);
  await stopped.delete();
  await expect.poll(() => [storedIn(runner), old.filter(existsSync), systems()], SOON).toEqual([[], [], current]);
  expect(await stdoutOf(adopted, "id -un")).toBe("user\n");
});

test("archives of both kinds are imported while the daemon runs, serve every tenant, and stay until removed", async () => {
  await startRunner({ ALLOWED: "system", KEEP_MS: 0 });
  const host = ["--base", runner.base];
  for (const [format, file] of Object.entries(archives)) {
    const printed = { code: 0, stdout: `docker.io/library/${format}:1\n`, stderr: "" };
    expect(await sandplane(["import", file, `${format}:1`, ...host])).toMatchObject(printed);
  }
  await expect.poll(offered, SOON).toEqual(["system", "docker.io/library/docker:1", "docker.io/library/oci:1"]);
  const listed = JSON.parse((await sandplane(["ls", "--json"])).stdout);
  expect(listed).toContainEqual(expect.objectContaining({ image: "system", default: true, runnerId: runner.id }));
  expect(await runIn(await stack.addTenant(), "docker:1", "cat /mark; echo $FROM")).toBe("docker\ndocker\n");

  expect((await sandplane(["rm", "docker:1", ...host])).code).toBe(0);
  await expect.poll(offered, SOON).toEqual(["system", "docker.io/library/oci:1"]);
  await expect.poll(() => storedIn(runner), SOON).toHaveLength(1);
  expect(await markOf("oci:1")).toBe("oci");
});

test("import finds the runner of `sandplane up` by itself, and refuses what is no archive or no name", async () => {
  const env = { XDG_STATE_HOME: join(stack.folder, "state") };
  const up = join(env.XDG_STATE_HOME, "sandplane");
  for (const name of ["plane", "runner"]) mkdirSync(join(up, name), { recursive: true });
  expect((await sandplane(["import", archives.oci, "mine"], { env })).code).toBe(0);
  expect(storedIn({ base: join(up, "runner") })).toHaveLength(1);
  expect((await sandplane(["rm", "mine", "--base", up])).code).toBe(0);
  const cases = [
    [["import", import.meta.filename, "mine"], 'not an OCI or "docker save" archive'],
    [["import", join(up, "nothing.tar"), "mine"], "no such regular file"],
    [["import", archives.oci, "system"], "cannot name an imported image"],
    [["rm", "mine"], 'no image is named "mine"'],
  ];
  for (const [args, message] of cases) {
    expect(await sandplane(args, { env })).toMatchObject({ code: 125, stderr: expect.stringContaining(message) });
  }
});

test("without umoci a runner offers only what it has, and says what is missing when a tag has moved", async () => {
  const tools = join(stack.folder, "tools");
  mkdirSync(tools);
  chmodSync(tools, 0o755);
  for (const name of readdirSync("/usr/bin")) symlinkSync(join("/usr/bin", name), join(tools, name));
  await Promise.all([publish("had:1", "had"), startRunner({ REFRESH_MS: 0 }, { env: { PATH: tools } })]);
  const image = `${front.host}/had:1`;
  await markOf(image);
  await runner.kill();
  rmSync(join(tools, "umoci"));
  await runner.start();
  expect([await offered(), await markOf(image)]).toEqual([["system", image], "had"]);
  await publish("had:1", "moved");
  expect(await tryImage(api, image)).toMatchObject(refusedImage(expect.stringContaining("umoci is not installed")));
});

test("the CLI stores, lists and removes a login, whose password comes from stdin", async () => {
  const locked = await startRegistry({ login: LOGIN });
  try {
    const [image] = await Promise.all([locked.push("own:1"), startRunner({}, { env: locked.runnerEnv })]);
    const { token } = await stack.admin.ok("POST", "/v1/tokens", { name: "manager", scopes: ["manage", "read"] });
    const env = { SANDPLANE_TOKEN: token };
    const login = ["login", locked.host, "--username", LOGIN.username];
    expect(await sandplane(login, { env })).toMatchObject({ code: 125, stderr: expect.stringContaining("stdin") });
    expect(await sandplane(login, { env, stdin: `${LOGIN.password}\r\n` })).toMatchObject({ code: 0, stderr: "" });
    expect(await runIn(api, image, "echo in")).toBe("in\n");
    expect((await sandplane(["logins"], { env })).stdout).toMatch(new RegExp(`${locked.host} +alice`));
    await sandplane(["logout", locked.host], { env });
    expect(JSON.parse((await sandplane(["logins", "--json"], { env })).stdout)).toEqual([]);
  } finally {
    await locked.stop();
  }
});
