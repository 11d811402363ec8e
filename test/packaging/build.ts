// Builds the real Dockerfile on the stand-in base, and saves the image for the tests.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { sleep } from "../../protocol/async.ts";
import { makeCgroups, removeCgroupTrees } from "../support/engines/cgroups.ts";
import { docker as dockerd } from "../support/engines/commands.ts";
import { confined } from "../support/engines/confine.ts";
import { needPrograms } from "../support/programs.ts";
import { PACKAGE, removeFolder } from "../support/runner.ts";
import { standInBase } from "./base-image.ts";
import { ARCHIVE, dockerAt, IMAGE, SECRET_MARK } from "./docker.ts";

const APT_SETTINGS = /^Acquire::(https?::|Check-).*/gm;

const outputOf = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8" });

/** How this host reaches Debian's and npm's packages. */
function secretFlags(folder: string) {
  const texts = {
    apt: `// ${SECRET_MARK}\n${outputOf("apt-config", "dump", "--no-empty", "Acquire").match(APT_SETTINGS)?.join("\n") ?? ""}`,
    npmrc: `; ${SECRET_MARK}\n${outputOf("npm", "config", "get", "registry", "https-proxy")}`,
  };
  for (const [id, text] of Object.entries(texts)) writeFileSync(join(folder, id), text, { mode: 0o600 });
  const files = { apt: join(folder, "apt"), npmrc: join(folder, "npmrc"), ca: process.env.NODE_EXTRA_CA_CERTS };
  return Object.entries(files).flatMap(([id, path]) => (path ? ["--secret", `id=${id},src=${path}`] : []));
}

/**
 * A build needs the package registries, so this engine goes back to our network namespace. It has iptables, the
 * bridge and forwarding off, and so changes nothing there.
 */
async function withBuilder(use: (docker: ReturnType<typeof dockerAt>, folder: string) => Promise<void>) {
  needPrograms({ dockerd: "docker.io" });
  const folder = mkdtempSync(join(tmpdir(), "sandplane-builder-"));
  const socket = join(folder, "api.sock");
  const cgroups = makeCgroups(basename(folder));
  const { argv } = dockerd({ folder, socket, uid: 0 });
  const [program, ...args] = confined(cgroups, ["nsenter", "--net=/proc/self/fd/3", ...argv]);
  const network = openSync("/proc/self/ns/net", "r");
  const engine = spawn(program, args, { cwd: "/", stdio: ["ignore", "ignore", "inherit", network] });
  closeSync(network);
  const exited = once(engine, "exit");
  try {
    const docker = dockerAt(socket);
    while (!(await docker("version").catch(() => false))) {
      if (engine.exitCode !== null) throw new Error("the engine for the build did not start");
      await sleep(200);
    }
    await use(docker, folder);
  } finally {
    engine.kill("SIGKILL");
    await exited;
    await removeCgroupTrees(cgroups);
    removeFolder(folder);
  }
}

const base = standInBase();
await withBuilder(async (docker, folder) => {
  console.error("sandplane: building the image");
  await docker("import", base, "stand-in");
  const flags = ["--network=host", "--build-arg=BASE_IMAGE=stand-in", "--progress=plain", ...secretFlags(folder)];
  await docker("build", ...flags, "--tag", IMAGE, PACKAGE);
  await docker("save", "--output", ARCHIVE, IMAGE);
});
