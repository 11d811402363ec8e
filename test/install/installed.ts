import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { promisify } from "node:util";

const CHECKOUT = join(import.meta.dirname, "../..");
const NOT_SOURCE = [".git", ".tools", ".wrangler", ".dev.vars", "dist", "node_modules"];
const RUN_FOLDER = "TEST_INSTALL_FOLDER";

/** A user's environment: nothing of the npm script that runs the tests, and none of the checkout's programs. */
export function userEnv() {
  const own = /^(npm_(package|lifecycle|command|config_local_prefix)|INIT_CWD|NODE_PATH|NODE_ENV|SANDPLANE_)/;
  const path = process.env.PATH.split(":").filter((folder) => !folder.includes("node_modules"));
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !own.test(name))),
    PATH: [dirname(process.execPath), ...path].join(":"),
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
  };
}

export const runIn = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env: userEnv() });

/** A folder of that name, which is removed when the run ends. */
export function runFolder(name) {
  if (!process.env[RUN_FOLDER]) throw new Error("vitest's globalSetup must list test/install/installed.ts");
  const folder = join(process.env[RUN_FOLDER], name);
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** The working tree as a clone would have it, with changes that are not committed yet. */
export function copySource(folder) {
  cpSync(CHECKOUT, folder, { recursive: true, filter: (path) => !NOT_SOURCE.includes(relative(CHECKOUT, path)) });
  return folder;
}

export async function installInto(project, ...args) {
  writeFileSync(join(project, "package.json"), JSON.stringify({ name: "project", private: true, type: "module" }));
  await runIn(project, "npm", "install", ...args);
  return project;
}

/** The copy that `installed` packed. It has the checkout's packages, and a build. */
export const packedCheckout = () => runFolder("checkout");

async function packAndInstall() {
  const copy = copySource(packedCheckout());
  // Linked one by one, so that nothing that npm does in the copy can reach the checkout's packages.
  mkdirSync(join(copy, "node_modules"));
  for (const name of readdirSync(join(CHECKOUT, "node_modules")).filter((name) => name !== ".installed-lock"))
    symlinkSync(join(CHECKOUT, "node_modules", name), join(copy, "node_modules", name));
  cpSync(join(copy, "package-lock.json"), join(copy, "node_modules/.installed-lock"));
  const [{ filename }] = JSON.parse((await runIn(copy, "npm", "pack", "--json")).stdout);
  // The harder case: npm can be told to run no install scripts, and the git route has them run.
  await installInto(runFolder("project"), "--ignore-scripts", join(copy, filename));
}

/**
 * The folder of a project outside the checkout that has installed the tarball from `npm pack`. It is made once in a run
 * and shared, so write only in a folder of your own beneath it. Its command is `node_modules/.bin/sandplane`.
 */
export async function installed() {
  await runIn(CHECKOUT, "flock", runFolder("."), process.execPath, import.meta.filename);
  return runFolder("project");
}

/** Vitest's global set-up. Its workers inherit the variable. */
export function setup() {
  const folder = mkdtempSync(join(tmpdir(), "sandplane-install-"));
  process.env[RUN_FOLDER] = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}

if (process.argv[1] === import.meta.filename && !existsSync(join(runFolder("."), "done"))) {
  // What a failed attempt left.
  for (const name of ["checkout", "project"]) rmSync(runFolder(name), { recursive: true });
  await packAndInstall();
  runFolder("done");
}
