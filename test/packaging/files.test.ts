import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadSettings } from "../../runners/daemon/settings.ts";
import { needPrograms } from "../support/programs.ts";
import { PACKAGE } from "../support/runner.ts";
import { canGet, tool } from "./tools.ts";

const read = (path: string) => readFileSync(join(PACKAGE, path), "utf8");
const run = (program: string, args: string[], env = {}) =>
  spawnSync(program, args, { cwd: PACKAGE, encoding: "utf8", env: { PATH: process.env.PATH, ...env } });
const SILENT = { status: 0, stdout: "", stderr: "" };

function describeWith(programs: string[], name: string, define: () => void) {
  const skip = !programs.every(canGet);
  describe(skip ? `${name} (skipped: needs ${programs.join(" and ")}, or micromamba)` : name, { skip }, define);
}

describeWith(["actionlint", "shellcheck"], "the release", () => {
  it("has a workflow that passes actionlint, its scripts included", () => {
    const args = ["-shellcheck", tool("shellcheck"), ".github/workflows/release.yml"];
    expect(run(tool("actionlint"), args)).toMatchObject(SILENT);
  });

  it("has scripts that pass shellcheck", () => {
    const scripts = readdirSync(join(PACKAGE, "scripts"))
      .filter((name) => name.endsWith(".sh"))
      .map((name) => `scripts/${name}`);
    expect(run(tool("shellcheck"), scripts)).toMatchObject(SILENT);
  });
});

describeWith(["docker-compose"], "the compose files", () => {
  const GIVEN = { SANDPLANE_URL: "http://127.0.0.1:1", SANDPLANE_JOIN_TOKEN: "spj_secret", DOCKER_GID: "999" };
  const resolve = (way: string, env: object) =>
    run(tool("docker-compose"), ["--file", `deploy/compose.${way}.yaml`, "config", "--format", "json"], env);
  const serviceOf = (way: string, env = {}) =>
    Object.values(JSON.parse(resolve(way, { ...GIVEN, ...env }).stdout).services)[0];

  it.for(["bubblewrap", "sibling", "up"])("give %s no privilege and no other user", (way) => {
    const service = serviceOf(way);
    expect(service).toMatchObject({ cap_drop: ["ALL"], read_only: true });
    for (const key of ["privileged", "cap_add", "user", "pid", "network_mode"]) expect(service).not.toHaveProperty(key);
  });

  it.for(["bubblewrap", "sibling"])("give %s the join token outside argv, and never a client's token", (way) => {
    const { command, environment } = serviceOf(way);
    expect(environment.SANDPLANE_TOKEN).toBe(GIVEN.SANDPLANE_JOIN_TOKEN);
    expect(command.join(" ")).not.toContain("spj_");
    const later = serviceOf(way, { SANDPLANE_JOIN_TOKEN: undefined, SANDPLANE_TOKEN: "sp_admin" });
    expect(JSON.stringify(later)).not.toContain("sp_admin");
  });

  it("give a sibling runner the same paths on both sides", () => {
    const [base, socket] = ["/srv/my sandboxes", "/run/user/7/docker.sock"];
    const { volumes, environment } = serviceOf("sibling", { SANDPLANE_BASE: base, DOCKER_SOCKET: socket });
    expect(volumes).toMatchObject([base, socket].map((path) => ({ source: path, target: path })));
    expect(loadSettings({}, environment)).toMatchObject({ runner: { base }, engine: { socket, sibling: true } });
  });

  it.for(["SANDPLANE_URL", "DOCKER_GID"])("name %s when it is missing", (name) => {
    const answer = resolve("sibling", { ...GIVEN, [name]: undefined });
    expect(answer).toMatchObject({ status: 1, stderr: expect.stringContaining(name) });
  });

  it("publish the control plane only on loopback", () => {
    expect(serviceOf("up").ports).toMatchObject([{ host_ip: "127.0.0.1", target: 8787 }]);
  });
});

it("has a unit that systemd accepts without a warning", () => {
  needPrograms({ "systemd-analyze": "systemd" });
  const args = ["verify", "--recursive-errors=no", "deploy/sandplane-runner.service"];
  expect(run("systemd-analyze", args)).toMatchObject(SILENT);
});

it("lets every folder that the command loads into the image", () => {
  const allowed = read(".dockerignore").match(/(?<=^!).+/gm);
  const included = ["node", "worker", "bun"].flatMap((name) => JSON.parse(read(`tsconfig.${name}.json`)).include);
  const folders = new Set(included.map((path) => path.split("/")[0])).difference(new Set(["bench"]));
  const { bin } = JSON.parse(read("package.json"));
  expect(allowed).toEqual(expect.arrayContaining([...folders, dirname(bin.sandplane), "migrations", "wrangler.toml"]));
});

it("locks an arm64 build of every package that has an amd64 one", () => {
  const packages = Object.entries(JSON.parse(read("package-lock.json")).packages);
  const familiesFor = (cpu: string) =>
    new Set(
      packages
        .filter(([, entry]) => !entry.dev && `${entry.os}/${entry.cpu}` === `linux/${cpu}`)
        .map(([path]) => path.replace(/linux(musl)?-[^/]*$/, "")),
    );
  expect(familiesFor("x64").size).toBeGreaterThan(0);
  expect(familiesFor("arm64")).toEqual(familiesFor("x64"));
});
