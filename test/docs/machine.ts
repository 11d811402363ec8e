import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { vi } from "vitest";
import { Scope } from "../../protocol/api/access.ts";
import { ALLOW_LOOPBACK } from "../sources/http-server.ts";
import { startWorld } from "../support/netns.ts";
import { PACKAGE, removeFolder } from "../support/runner.ts";

/** What installing the package brings. */
const INSTALLED = [".bin", "sandplane"];
/** What a reader would install beside it. */
const OTHERS = ["@agentclientprotocol", "@anthropic-ai", "@types", "acp-examples", "e2b"];

const PRELUDE = `set -euo pipefail
# These would reach past the network namespace, to the real host.
for name in docker podman sudo systemctl; do eval "$name() { echo $name must not run here >&2; return 1; }"; done
eventually() { for _ in $(seq 300); do "$@" 2>/dev/null && return; sleep 0.2; done; "$@"; }
call() { curl -sS --fail-with-body -H "Authorization: Bearer $SANDPLANE_TOKEN" "$SANDPLANE_URL/v1$1" "\${@:2}"; }
`;

/** A reader's project outside the checkout, with its own home. */
export function makeProject(installed: string) {
  const folder = mkdtempSync(join(tmpdir(), "sandplane-docs-"));
  chmodSync(folder, 0o755);
  for (const name of ["node_modules", "home"]) mkdirSync(join(folder, name));
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  const link = (from: string) => (name: string) =>
    symlinkSync(join(from, "node_modules", name), join(folder, "node_modules", name));
  INSTALLED.forEach(link(installed));
  OTHERS.forEach(link(PACKAGE));
  const env = {
    PATH: `${folder}/node_modules/.bin:${dirname(process.execPath)}:${process.env.PATH}`,
    HOME: join(folder, "home"),
    NO_COLOR: "1",
    SANDPLANE__RUNNER__BACKEND: "bubblewrap",
    SANDPLANE__POOL__SIZE: "0",
    WRANGLER_SEND_METRICS: "false",
    npm_config_offline: "true",
    npm_config_update_notifier: "false",
  };
  return { folder, env, remove: () => removeFolder(folder) };
}

export type Project = ReturnType<typeof makeProject>;

/**
 * Runs `up` and later scripts in network namespaces with no route out. So the docs' own ports are free, and no example
 * can reach a host that it names.
 */
export async function startMachine(project: Project, up: string) {
  const world = await startWorld();
  // Only the way in is wanted: this plane runs inside.
  const inside = await world.runner("http://127.0.0.1:1");

  function start(script: string, cwd = project.folder, env = {}) {
    const [program, ...args] = [...inside.wrapper, "bash", "-c", PRELUDE + script];
    const all = { ...project.env, ...inside.env, ...env };
    const child = spawn(program, args, { cwd, env: all, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const closed = once(child, "close");
    const job = {
      stdout: "",
      log: "",
      exited: once(child, "exit").then(([code]) => code),
      /** Ends what it left in the background too. */
      async stop() {
        try {
          process.kill(-child.pid, "SIGTERM");
        } catch {}
        await closed;
      },
    };
    child.stdout.on("data", (text) => {
      job.stdout += text;
    });
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        job.log += text;
      });
    }
    return job;
  }

  async function run(script: string, cwd?: string, env = {}) {
    const job = start(script, cwd, env);
    const deadline = setTimeout(job.stop, 80_000);
    const code = await job.exited;
    clearTimeout(deadline);
    await job.stop();
    if (code !== 0) throw new Error(`exit ${code} from:\n${script}\n\n${job.log}`);
    return job.stdout;
  }

  const plane = start(up, project.folder, ALLOW_LOOPBACK);
  const stop = () => plane.stop().finally(world.stop);
  const saved = join(project.env.HOME, ".local/state/sandplane/credentials.json");
  const { url, token, adminToken } = await vi
    .waitFor(() => JSON.parse(readFileSync(saved, "utf8")), { timeout: 60_000 })
    .catch(() => stop().then(() => Promise.reject(new Error(`it did not come up: ${plane.log}`))));

  /** The variables of a new tenant, so that pages can use the same names at once. */
  async function addTenant(name: string) {
    const post = async (path: string, body: object) => {
      const env = { SANDPLANE_URL: url, SANDPLANE_TOKEN: adminToken, BODY: JSON.stringify(body) };
      return JSON.parse(await run(`call ${path} -d "$BODY"`, undefined, env));
    };
    const { id } = await post("/tenants", { name });
    const made = await post("/tokens", {
      name,
      tenantId: id,
      scopes: Scope.options.filter((scope) => scope !== "admin"),
    });
    return { SANDPLANE_URL: url, SANDPLANE_TOKEN: made.token, ADMIN_TOKEN: adminToken, TENANT_ID: id };
  }

  return { world, plane, token, start, run, addTenant, stop };
}

export type Machine = Awaited<ReturnType<typeof startMachine>>;
