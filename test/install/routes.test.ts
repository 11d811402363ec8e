import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { PACKAGE, removeFolder } from "../support/runner.ts";
import { copySource, installed, installInto, packedCheckout, runFolder, runIn, userEnv } from "./installed.ts";

const INSTALL_MS = 400_000;

async function installedFromGit() {
  const repository = copySource(runFolder("repository"));
  const commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm all";
  await runIn(repository, "sh", "-c", commit);
  return installInto(runFolder("from-git"), `git+file://${repository}`);
}

const PROGRAM = `
import { hasCode, type Sandbox, Sandplane, SandplaneError } from "sandplane";
import { SandplaneError as OfNode, spawn } from "sandplane/node";

const plane = new Sandplane();
const sandbox = await plane.sandboxes.create();
const info: Sandbox = sandbox.info;
const { stdout } = await sandbox.exec("echo hello");
const missing = await plane.sandboxes.get("sb" + "a".repeat(23)).catch((error) => hasCode(error, "not_found"));
await sandbox.delete();
console.log(JSON.stringify([stdout, info.state, missing, OfNode === SandplaneError, typeof spawn]));

// @ts-expect-error These fail only if the types are there, and not \`any\`.
export const wrongState: Sandbox["state"] = "asleep";
// @ts-expect-error
export const wrongCall = () => spawn({ command: 1 });
`;

describe.each([
  ["the tarball, with no install script run", installed],
  ["a git URL", installedFromGit],
])("installed from %s", (_, install) => {
  let project: string, folder: string, base: string;
  let up: ChildProcess;
  let credentials: { url: string; token: string };
  const sandplane = (...args) => runIn(project, "npx", "--no-install", "sandplane", ...args);

  beforeAll(async () => {
    project = await install();
    folder = mkdtempSync(join(project, "own-"));
    base = join(folder, "base");
    up = spawn(join(project, "node_modules/.bin/sandplane"), ["up", "--port", "0", "--base", base], {
      cwd: project,
      env: { ...userEnv(), SANDPLANE__RUNNER__BACKEND: "bubblewrap" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    up.stderr.on("data", (text) => (log += text));
    const path = join(base, "credentials.json");
    await vi.waitUntil(() => existsSync(path) || up.exitCode !== null, { timeout: 60_000 });
    expect(up.exitCode, log).toBeNull();
    credentials = JSON.parse(readFileSync(path, "utf8"));
  }, INSTALL_MS);

  afterAll(async () => {
    if (up?.exitCode === null && up.kill()) expect(await once(up, "exit")).toEqual([0, null]);
    if (folder) removeFolder(folder);
  });

  it("runs a command in a sandbox, and exits as it does", async () => {
    const ran = sandplane("run", "--base", base, "-c", "echo hello; exit 3");
    await expect(ran).rejects.toMatchObject({ code: 3, stdout: "hello\n" });
  });

  it("serves the dashboard, and all that its page names", async () => {
    const page = await (await fetch(credentials.url, { headers: { accept: "text/html" } })).text();
    const paths = page.match(/(?<=")\/assets\/[^"]+/g);
    expect(paths).toContain("/assets/main.js");
    for (const path of paths) {
      const response = await fetch(credentials.url + path);
      expect([path, response.status, (await response.bytes()).length > 0]).toEqual([path, 200, true]);
    }
  });

  it("has an SDK that type-checks and runs", async () => {
    writeFileSync(join(folder, "main.ts"), PROGRAM);
    const flags = `--noEmit --strict --module nodenext --target es2022 --typeRoots ${PACKAGE}/node_modules/@types`;
    const checked = await runIn(folder, join(PACKAGE, "node_modules/.bin/tsc"), ...flags.split(" "), "main.ts").catch(
      (error) => error,
    );
    expect(checked).toEqual({ stdout: "", stderr: "" });
    writeFileSync(join(folder, "env"), `SANDPLANE_URL=${credentials.url}\nSANDPLANE_TOKEN=${credentials.token}\n`);
    const { stdout } = await runIn(folder, "node", "--env-file=env", "main.ts");
    expect(JSON.parse(stdout)).toEqual(["hello\n", "running", true, true, "function"]);
  });
});

describe("the tarball", () => {
  let project: string;
  const inPackage = (path) => join(project, "node_modules/sandplane", path);
  beforeAll(async () => {
    project = await installed();
  }, INSTALL_MS);

  it("has a command line whose every import is a dependency", async () => {
    const { dependencies } = JSON.parse(readFileSync(inPackage("package.json"), "utf8"));
    const { metafile } = await build({
      entryPoints: [inPackage("dist/cli/main.js")],
      ...{ bundle: true, write: false, metafile: true, format: "esm", platform: "node", packages: "external" },
    });
    const imports = Object.values(metafile.inputs).flatMap((input) => input.imports.filter((each) => each.external));
    const names = imports
      .map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0])
      .filter((name) => !/^node:|^</.test(name));
    // Only a checkout loads the chunk that has esbuild.
    expect(new Set(names).difference(new Set(Object.keys(dependencies)))).toEqual(new Set(["esbuild"]));
  });

  it.each([
    ["sandplane", "browser"],
    ["sandplane/node", "node"],
  ])("gives a bundler of %s none of the server's code, and no zod", async (name, platform) => {
    const { metafile } = await build({
      absWorkingDir: project,
      stdin: { contents: `export * from "${name}"`, resolveDir: project },
      ...{ bundle: true, write: false, metafile: true, format: "esm", platform },
    });
    const allowed = /^<stdin>$|^node_modules\/(sandplane\/(dist|client)\/sdk|eventsource-parser)\//;
    expect(Object.keys(metafile.inputs).filter((path) => !allowed.test(path))).toEqual([]);
    // The build heads each module with its source's path.
    const built = readdirSync(inPackage("dist/sdk")).map((file) => readFileSync(inPackage(`dist/sdk/${file}`), "utf8"));
    const sources = built.join("").match(/(?<=^\/\/ )\S+\.ts$/gm);
    expect(sources).toContain("client/sdk/sandplane.ts");
    expect(sources.filter((path) => !/^(client\/sdk\/|protocol\/[^/]+$)/.test(path))).toEqual([]);
  });

  it("says in one line that a Node is too old", async () => {
    const old = `data:text/javascript,Object.defineProperty(process.versions,"node",{value:"22.18.0"})`;
    await expect(runIn(project, "node", "--import", old, inPackage("bin/sandplane.js"), "ls")).rejects.toMatchObject({
      code: 125,
      stdout: "",
      stderr: expect.stringMatching(/^sandplane: needs Node 22\.19 or newer[^\n]+\n$/),
    });
  });

  it("leaves a checkout running its source, and not the build", async () => {
    const copy = packedCheckout();
    for (const path of ["dist/cli/main.js", "dist/sdk/index.js", "dist/sdk/node.js"])
      writeFileSync(join(copy, path), 'throw new Error("stale");');
    expect((await runIn(copy, "bin/sandplane.js", "--version")).stdout).toMatch(/^\d+\.\d+\.\d+/);
    const script = 'import { Sandplane } from "sandplane"; import "sandplane/node"; console.log(Sandplane.name)';
    expect((await runIn(copy, "node", "--input-type=module", "-e", script)).stdout).toBe("Sandplane\n");
  });
});
