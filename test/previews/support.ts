import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { untilPrinted } from "../runner/observe.ts";
import { startStack } from "../support/stack.ts";
import { withToolchain } from "./toolchain.ts";

/** One stack for the file, and a sandbox that runs app.cjs. */
export function useApp() {
  const the = {};
  beforeAll(async () => {
    the.stack = await startStack({ runner: false });
    const granted = join(realpathSync(the.stack.folder), "granted");
    the.settings = withToolchain(granted);
    await the.stack.addRunner({ env: { SANDPLANE__MOUNTS__ROOTS: `default:${granted}` } });
    the.api = the.stack.api;
    the.box = await the.api.create(the.settings);
    await the.api.ok("PUT", `${the.box.path}/files?path=app.cjs`, readFileSync(join(import.meta.dirname, "app.cjs")));
    await untilPrinted(the.api, await the.box.start("/mnt/node/bin/node app.cjs 2>&1"), "ready");
    the.preview = (fields = {}, api = the.api, box = the.box) =>
      api.ok("POST", `${box.path}/previews`, { port: 3000, ...fields });
  });
  afterAll(() => the.stack?.stop());
  return the;
}

/** Only browsers are sure to resolve `*.localhost`, so this dials the plane and names the host. */
export async function open({ url, token }, path = "/", { body, headers, method } = {}) {
  const { host, port } = new URL(url);
  const all = { host, ...(token && { "sandplane-preview-token": token }), ...headers };
  const outgoing = request({ host: "127.0.0.1", port, path, method, headers: all, agent: false });
  // An upload can still fail after its answer has come.
  outgoing.on("error", () => {});
  return (await once(outgoing.end(body), "response"))[0];
}

export async function visit(...args) {
  const response = await open(...args);
  const bytes = await buffer(response);
  return { status: response.statusCode, headers: response.headers, bytes, text: `${bytes}` };
}

/** What the app got. */
export const seen = async (...args) => JSON.parse((await visit(...args)).text);

export async function socketTo({ url, token }, protocols = [], path = "/socket") {
  const { host, port } = new URL(url);
  const headers = { host, ...(token && { "sandplane-preview-token": token }) };
  const socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, protocols, { headers });
  onTestFinished(() => socket.terminate());
  const closed = new Promise((resolve) => socket.on("close", (code, reason) => resolve([code, `${reason}`])));
  const [greeting] = await once(socket, "message");
  return { socket, closed, headers: JSON.parse(greeting) };
}
