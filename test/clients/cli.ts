import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export const BIN = join(import.meta.dirname, "../../bin/sandplane.js");

/** Starts the real CLI with only the given environment. Await the result's `done` for what it printed. */
export function startCli(args, env) {
  const child = spawn(BIN, args, { env: { PATH: `${dirname(process.execPath)}:${process.env.PATH}`, ...env } });
  onTestFinished(() => child.kill("SIGKILL"));
  const parts = { stdout: [], stderr: [] };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (bytes) => parts[name].push(bytes));
  // The CLI may end without reading all its input.
  child.stdin.on("error", () => {});
  const text = (name) => Buffer.concat(parts[name]).toString();
  return {
    child,
    async printed(wanted) {
      while (!text("stdout").includes(wanted)) await once(child.stdout, "data");
    },
    done: once(child, "close").then(([code]) => ({
      code,
      bytes: Buffer.concat(parts.stdout),
      stdout: text("stdout"),
      stderr: text("stderr"),
    })),
  };
}

/** Shorthands for the CLI against the stack of `useStack`. */
export function cliFor(the) {
  const start = (args, env) =>
    startCli(args, { SANDPLANE_URL: the.stack.url, SANDPLANE_TOKEN: the.stack.token, ...env });
  function sandplane(args, { stdin, env } = {}) {
    const { child, done } = start(args, env);
    child.stdin.end(stdin);
    return done;
  }
  return { start, sandplane };
}
