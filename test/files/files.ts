import { createHash } from "node:crypto";
import { request } from "node:http";
import { createParser } from "eventsource-parser";
import { afterAll, beforeAll } from "vitest";
import { tenantBehindProxy } from "../support/link-proxy.ts";

export const MiB = 2 ** 20;
export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A new sandbox, with its file routes. */
export async function sandboxWithFiles(api, settings = {}) {
  const sandbox = await api.create(settings);
  const at = (route: string, query) => `${sandbox.path}/files${route}?${new URLSearchParams(query)}`;
  const get = (path, headers = {}) => api.raw("GET", at("", { path }), { headers });

  const sh = async (command: string) => {
    const { end, stdout, stderr } = await sandbox.exec(command);
    if (end.exitCode !== 0) throw new Error(`${command}: ${JSON.stringify(end)} ${stderr}`);
    return stdout;
  };

  /** A write whose body the test sends by hand. */
  const beginPut = (path, query = {}, headers = {}) => {
    const authorization = `Bearer ${api.token}`;
    const body = request(api.url + at("", { path, ...query }), {
      method: "PUT",
      headers: { authorization, ...headers },
    });
    const status = new Promise((resolve) => {
      body.on("response", (response) => resolve(response.resume().statusCode));
      body.on("error", () => resolve("cut"));
    });
    return { status, body, send: (bytes) => new Promise((resolve) => body.write(bytes, resolve)) };
  };

  /** `changes` holds "TYPE PATH", and `events` the others. */
  const watch = async (query = {}) => {
    const left = new AbortController();
    const response = await api.raw("GET", at("/watch", query), { signal: left.signal });
    if (!response.ok) return { status: response.status, body: await response.json() };
    const [changes, events] = [[], []];
    const parser = createParser({
      onEvent({ event, data }) {
        const value = JSON.parse(data);
        if (event === "change") changes.push(`${value.type} ${value.path}`);
        else events.push({ event, ...value });
      },
    });
    const text = response.body.pipeThrough(new TextDecoderStream());
    text.pipeTo(new WritableStream({ write: (part) => parser.feed(part) })).catch(() => {});
    return { changes, events, leave: () => left.abort() };
  };

  return {
    ...sandbox,
    at,
    sh,
    beginPut,
    watch,
    download: get,
    state: async () => (await sandbox.get()).state,
    to: (action: string) => api.ok("POST", `${sandbox.path}/${action}`),
    text: async (path) => (await get(path)).text(),
    /** For a read that is to be refused. */
    read: (path, headers = {}) => api.send("GET", at("", { path }), undefined, headers),
    put: (path, body, query = {}) => api.send("PUT", at("", { path, ...query }), Buffer.from(body)),
    remove: (path, query = {}) => api.send("DELETE", at("", { path, ...query })),
    stat: (path) => api.send("GET", at("/stat", { path })),
    list: (query = {}) => api.send("GET", at("/list", query)),
    mkdir: (path) => api.send("POST", `${sandbox.path}/files/mkdir`, { path }),
    move: (from, to, more = {}) => api.send("POST", `${sandbox.path}/files/move`, { from, to, ...more }),
  };
}

/** A tenant with a runner of its own, filled in before the suite's first test. */
export function useRunner(stack, user) {
  const site = { create: (settings = {}) => sandboxWithFiles(site.api, settings) };
  beforeAll(async () => {
    Object.assign(site, await tenantBehindProxy(stack, user));
  });
  afterAll(() => site.proxy?.close());
  return site;
}

export const DONE = { status: 204, body: undefined };
