import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, test } from "vitest";
import { newSecret } from "../../protocol/ids.ts";
import { apiClient } from "../support/api.ts";
import { useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { PACKAGE, removeFolder, TestRunner } from "../support/runner.ts";

const stack = useStack();
const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
chmodSync(folder, 0o755);
afterAll(() => removeFolder(folder));

const env = {
  ...process.env,
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_LOG_PATH: join(folder, "logs"),
  WRANGLER_REGISTRY_PATH: join(folder, "registry"),
};
const bin = (name) => join(PACKAGE, "node_modules/.bin", name);
const run = async (name, args, cwd = PACKAGE) => (await promisify(execFile)(bin(name), args, { cwd, env })).stdout;
const migrationsIn = (root) => readdirSync(join(root, "migrations")).filter((name) => name.endsWith(".sql"));
const LEDGER = "SELECT name FROM d1_migrations ORDER BY id";
const SCHEMA =
  "SELECT name, sql FROM sqlite_master WHERE tbl_name NOT GLOB '_cf_*' AND tbl_name != 'd1_migrations' ORDER BY 1";

/** Plain `wrangler dev` on the given state, for as long as `work` takes. */
async function withWranglerDev(state, expect, work) {
  const [secret, envFile] = [newSecret("sp"), `${state}.env`];
  writeFileSync(envFile, `ADMIN_TOKEN=${secret}\n`);
  const ports = ["--ip", "127.0.0.1", "--port", "0", "--inspector-port", "0"];
  const args = ["dev", ...ports, "--env-file", envFile, "--persist-to", state];
  const child = spawn(bin("wrangler"), args, { cwd: PACKAGE, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  try {
    await expect.poll(() => output, { timeout: 60_000 }).toMatch(/Ready on.*:\d+/);
    await work(apiClient(/Ready on.*(http:\/\/127\.0\.0\.1:\d+)/.exec(output)[1], secret));
  } finally {
    process.kill(-child.pid);
    await closed;
  }
}

// One at a time: each run of wrangler builds the dashboard again, in the same folder.
describe("deploying", () => {
  test("the Worker applies every file of migrations/, in order", async ({ expect }) => {
    expect((await probeOf(stack).sql(LEDGER)).map(({ name }) => name)).toEqual(migrationsIn(PACKAGE));
  });

  test("the schema has not drifted from the migrations", async ({ expect }) => {
    const copy = join(folder, "drift");
    cpSync(join(PACKAGE, "migrations"), join(copy, "migrations"), { recursive: true });
    const config = JSON.parse(readFileSync(join(PACKAGE, "drizzle.config.json"), "utf8"));
    const schema = config.schema.map((path) => join(PACKAGE, path));
    writeFileSync(join(copy, "drizzle.config.json"), JSON.stringify({ ...config, schema }));
    expect(await run("drizzle-kit", ["generate"], copy)).toContain("No schema changes");
    expect(migrationsIn(copy)).toEqual(migrationsIn(PACKAGE));
  });

  test("wrangler deploy --dry-run passes", async ({ expect }) => {
    const output = await run("wrangler", ["deploy", "--dry-run", "--outdir", join(folder, "bundle")]);
    for (const binding of ["env.DB", "env.HUB", "env.SNAPSHOTS", "env.ASSETS"]) expect(output).toContain(binding);
  });

  const d1 = (state, ...args) => run("wrangler", ["d1", ...args, "--local", "--persist-to", state]);

  test("wrangler dev runs a command on a runner started by hand, and leaves no migration to apply", async ({
    expect,
  }) => {
    const state = join(folder, "dev");
    await withWranglerDev(state, expect, async (admin) => {
      const { id, token } = await admin.ok("POST", "/v1/runners", { name: "by-hand" });
      const runner = new TestRunner(id, join(folder, id), { url: admin.url });
      try {
        await runner.start(token);
        const result = await (await admin.create()).exec("echo hi");
        expect(result).toMatchObject({ stdout: "hi\n", end: { exitCode: 0 } });
        expect(await (await fetch(admin.url)).text()).toContain("/assets/main.js");
      } finally {
        await runner.destroy();
      }
    });
    expect(await d1(state, "migrations", "apply", "DB")).toContain("No migrations to apply");
  });

  test("wrangler's migrating gives the same schema as the Worker's, which then accepts it", async ({ expect }) => {
    const state = join(folder, "migrated");
    await d1(state, "migrations", "apply", "DB");
    const [schema, ledger] = JSON.parse(
      await d1(state, "execute", "DB", "--json", "--command", `${SCHEMA}; ${LEDGER}`),
    );
    expect(schema.results).toEqual(await probeOf(stack).sql(SCHEMA));
    expect(ledger.results).toEqual(await probeOf(stack).sql(LEDGER));
    await withWranglerDev(state, expect, async (admin) => {
      expect((await admin.ok("GET", "/v1/tenants")).items).toMatchObject([{ id: "default" }]);
    });
  });
});
