#!/usr/bin/env -S node --
// Without that `--`, Node takes our --env-file for its own, and obeys a NODE_OPTIONS in the file.
import { fileURLToPath } from "node:url";
import { supported } from "./node-support.js";

const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Runs the command on the Node that `scripts/with-tools.sh` installed, and ends as it does. */
async function handOver() {
  const { spawn } = await import("node:child_process");
  const args = ["--", inPackage("client/cli/main.ts"), ...process.argv.slice(2)];
  const child = spawn(inPackage(".tools/node/bin/node"), args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", () => {
    console.error(`sandplane: needs Node 22.19 or newer, not ${process.version}: install it, or run "npm start" once`);
    process.exit(125);
  });
  child.on("exit", (code, signal) => {
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exitCode = code ?? 125;
  });
}

process.env.PATH = `${process.env.PATH}:${inPackage(".tools/bubblewrap/bin")}`;
if (supported) {
  // Stripping types is most of the start-up time, and the cache keeps its result.
  (await import("node:module")).enableCompileCache();
  await import("../client/cli/main.ts");
} else {
  await handOver();
}
