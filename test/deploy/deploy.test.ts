// The real wrangler against a mock of Cloudflare's API. The tests are the steps of one story.
import { existsSync, mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { OFFLINE_ENV } from "../../bench/product/launch.ts";
import { startCli } from "../clients/cli.ts";
import { apiClient } from "../support/api.ts";
import { removeFolder } from "../support/runner.ts";
import { ACCOUNT, startCloudflare } from "./cloudflare.ts";

const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
const { state, apiUrl, workerUrl, stop } = await startCloudflare(join(folder, "cloudflare"));
afterAll(async () => {
  await stop();
  removeFolder(folder);
});

const DOMAINS = ["--domain", "api.example.com", "--preview-domain", "previews.example"];
const SIGNED_IN = { CLOUDFLARE_API_TOKEN: "made-up" };
/** Compiling is most of what a start of wrangler costs. */
const CACHE = { NODE_COMPILE_CACHE: join(folder, "compiled") };
const baseOf = (machine) => join(folder, machine, ".local/state/sandplane/deployments/fleet");
const savedOn = (machine, file = "secrets.json") => JSON.parse(readFileSync(join(baseOf(machine), file), "utf8"));
const bound = (wanted) => state.worker.bindings.find(({ name }) => name === wanted);
let printed = "";

async function deploy(machine, flags = [], more = SIGNED_IN) {
  const env = { ...OFFLINE_ENV, HOME: join(folder, machine), CLOUDFLARE_API_BASE_URL: apiUrl, ...CACHE, ...more };
  const result = await startCli(["deploy", "--name", "fleet", "--url", workerUrl, ...flags], env).done;
  printed += result.stdout + result.stderr;
  expect(state.unknown).toEqual([]);
  return result;
}

test("a dry run needs no account, and changes nothing", async () => {
  const { code, stdout, stderr } = await deploy("dry", ["--dry-run", ...DOMAINS], {});
  expect(code, stderr).toBe(0);
  for (const part of ["env.HUB", "fleet-snapshots", "https://api.example.com", "*.previews.example"])
    expect(stdout).toContain(part);
  expect(state.requests).toEqual([]);
  expect(existsSync(baseOf("dry"))).toBe(false);
});

test("a failure half-way has already saved the secrets, in private", async () => {
  state.failing = /^POST .*r2\/buckets/;
  const { code, stderr } = await deploy("first", [...DOMAINS, "--take-domain"]);
  expect(code).toBe(125);
  expect(stderr).toContain("run this command again");
  expect(state).toMatchObject({ databases: [{ name: "fleet" }], buckets: [], worker: undefined });
  expect(savedOn("first")).toMatchObject({ accountId: ACCOUNT, secretsKey: expect.stringMatching(/^\w{32,}$/) });
  expect(statSync(join(baseOf("first"), "secrets.json")).mode & 0o777).toBe(0o600);
});

test("the same command then finishes, with those secrets, and what it uploaded serves", async () => {
  state.failing = undefined;
  const { adminToken, secretsKey } = savedOn("first");
  const { code, stdout, stderr } = await deploy("first", [...DOMAINS, "--take-domain"]);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("sandplane runners create --base");
  expect(state).toMatchObject({
    databases: [{ name: "fleet", uuid: bound("DB").database_id }],
    buckets: [{ name: "fleet-snapshots" }],
    domains: [{ hostname: "api.example.com" }],
    routes: [{ pattern: "*.previews.example/*" }],
    workersDev: false,
  });
  expect([bound("ADMIN_TOKEN").text, bound("SECRETS_KEY").text]).toEqual([adminToken, secretsKey]);
  const { url, token } = savedOn("first", "credentials.json");
  expect((await apiClient(url, token).ok("GET", "/v1/sandboxes")).items).toEqual([]);
  const page = await fetch(url);
  expect(page.headers.get("content-security-policy")).toContain("default-src");
  expect(await page.text()).toContain("/assets/main.js");
});

test("a deploy that cannot tell which secrets exist uploads nothing", async () => {
  const { id } = state.worker;
  state.failing = /secrets$/;
  expect(await deploy("second", ["--account", ACCOUNT])).toMatchObject({ code: 125 });
  state.failing = undefined;
  expect(state.worker.id).toBe(id);
});

test("a repeat from another machine, with no flags, keeps the secrets, the data and the domains", async () => {
  const [before, { token }] = [state.worker, savedOn("first")];
  const { code, stdout, stderr } = await deploy("second", ["--account", ACCOUNT]);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("Its secrets were kept");
  expect(state.worker.id).not.toBe(before.id);
  expect(state.secretsSent).toEqual([["ADMIN_TOKEN", "SECRETS_KEY"], []]);
  expect(state.worker.bindings).toEqual(expect.arrayContaining(before.bindings));
  expect(state.workersDev).toBe(false);
  expect(savedOn("second")).toEqual({ name: "fleet", accountId: ACCOUNT });
  expect((await apiClient(workerUrl, token).send("GET", "/v1/sandboxes")).status).toBe(200);
});

test("a repeat on the first machine changes only what is asked", async () => {
  const before = savedOn("first");
  const { code, stderr } = await deploy("first", ["--no-domain"]);
  expect(code, stderr).toBe(0);
  expect(savedOn("first")).toEqual(before);
  expect(state).toMatchObject({ workersDev: true, databases: { length: 1 }, buckets: { length: 1 } });
  expect(state.secretsSent.at(-1)).toEqual([]);
  expect(bound("PREVIEW_DOMAIN").text).toBe("previews.example");
  expect(readFileSync(join(baseOf("first"), "worker/output.jsonl"), "utf8")).toContain(
    '"https://fleet.mock.workers.dev"',
  );
});

test("one deployment's secrets are not used for another", async () => {
  const { code, stderr } = await deploy("first", ["--account", "f".repeat(32)]);
  expect(code).toBe(125);
  expect(stderr).toContain("give another --base");
  expect(readFileSync(join(baseOf("first"), "worker/wrangler.toml"), "utf8")).toContain('name = "fleet"');
});

test("no secret is in the output, nor in any file but the two that keep them", () => {
  const { adminToken, secretsKey, token } = savedOn("first");
  const tells = (text) => [adminToken, secretsKey, token].some((secret) => text.includes(secret));
  const files = readdirSync(join(folder, "first"), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(files.some(({ name }) => name.endsWith(".log"))).toBe(true);
  const telling = files.filter(({ parentPath, name }) => tells(readFileSync(join(parentPath, name), "utf8")));
  expect(telling.map(({ name }) => name).sort()).toEqual(["credentials.json", "secrets.json"]);
  expect(tells(printed)).toBe(false);
});
