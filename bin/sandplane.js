#!/usr/bin/env -S node --
// Without that `--`, Node takes our --env-file for its own, and obeys a NODE_OPTIONS in the file.
import { createRequire } from "node:module";
import { recent, supported } from "./node-support.js";

// An import would read all their exports, and so load much that no command uses.
const require = createRequire(import.meta.url);
const { existsSync } = require("node:fs");
const { fileURLToPath } = require("node:url");

const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
// The source is not packed, so where it is present no build is ever run.
const isCheckout = existsSync(inPackage("client/cli/main.ts"));

function refuse(advice) {
  console.error(`sandplane: needs Node 22.19 or newer, not ${process.version}: ${advice}`);
  process.exit(125);
}

/** Runs the command on the Node that `scripts/with-tools.sh` installed, and ends as it does. */
async function handOver() {
  const { spawn } = await import("node:child_process");
  const args = ["--", inPackage("client/cli/main.ts"), ...process.argv.slice(2)];
  const child = spawn(inPackage(".tools/node/bin/node"), args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", () => refuse('install it, or run "npm start" once'));
  child.on("exit", (code, signal) => {
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exitCode = code === null ? 125 : code;
  });
}

function start(main) {
  // Stripping types and compiling are most of the start-up time, and the cache keeps their results.
  require("node:module").enableCompileCache();
  import(main);
}

// No top-level await or `??` in this file: a Node that cannot parse it could not say that it is too old.
if (isCheckout) {
  process.env.PATH = `${process.env.PATH}:${inPackage(".tools/bubblewrap/bin")}`;
  if (supported) start("../client/cli/main.ts");
  else handOver();
} else if (recent) start("../dist/cli/main.js");
else refuse("install it from https://nodejs.org");
