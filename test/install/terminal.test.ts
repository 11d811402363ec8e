import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { shellQuote } from "../../protocol/shell.ts";
import { BIN } from "../clients/cli.ts";

const BOLD = "\x1b[1m";

/** A stand-in for the control plane, so that a test can hold its answer back. */
async function planeAnswering(answer) {
  const server = createServer(async (_, response) => {
    response.setHeader("content-type", "application/json").end(JSON.stringify(await answer()));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { PATH: process.env.PATH, TERM: "xterm-256color", SANDPLANE_URL: url, SANDPLANE_TOKEN: "sp_test" };
}

const piped = (words, env) => promisify(execFile)(BIN, words.split(" "), { env });
const inTerminal = (words, env) =>
  promisify(execFile)("script", ["-qec", `${shellQuote(BIN)} ${words}`, "/dev/null"], { env });

it("lines a table up in cells, with bold headings only in a terminal and without NO_COLOR", async () => {
  const items = ["日本語", "e\u0301", "plain"].map((name) => ({ id: "sn", name, sandboxId: "sb", bytes: 1 }));
  const env = await planeAnswering(() => ({ items, nextCursor: null }));
  const runs = [piped, inTerminal].map((run) => run("snapshots ls", env));
  const [plain, bold, uncoloured] = await Promise.all([...runs, inTerminal("snapshots ls", { ...env, NO_COLOR: "1" })]);
  expect(plain.stdout.split("\n")).toEqual([
    "ID  NAME    SANDBOX  BYTES  CREATED",
    "sn  日本語  sb       1      -",
    "sn  e\u0301       sb       1      -",
    "sn  plain   sb       1      -",
    "",
  ]);
  expect(bold.stdout).toContain(`${BOLD}ID  NAME`);
  expect(uncoloured.stdout.replaceAll("\r", "")).toBe(plain.stdout);
});

it("shows a long wait in a terminal and then clears it, and shows a pipe nothing", async () => {
  const shown = Promise.withResolvers();
  const asked = Promise.withResolvers();
  const env = await planeAnswering(() => {
    asked.resolve();
    return shown.promise.then(() => ({ id: "sb1", state: "running" }));
  });
  // It asks first, so it waits longer than the terminal does.
  const quiet = piped("create", env);
  await asked.promise;
  const watched = inTerminal("create", env);
  watched.child.stdout.on("data", (text) => text.includes("starting a sandbox... 1s") && shown.resolve());
  expect((await watched).stdout.split("\r\x1b[K").at(-1)).toBe("sb1\r\n");
  expect(await quiet).toEqual({ stdout: "sb1\n", stderr: "" });
});
