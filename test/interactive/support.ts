import { once } from "node:events";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { Sandplane } from "../../client/sdk/index.ts";
import { until } from "../runner/observe.ts";
import { PROBED_WORKER } from "../support/fixture.ts";
import { startLinkProxy } from "../support/link-proxy.ts";
import { startStack } from "../support/stack.ts";

export const MiB = 1024 * 1024;

/** One stack for a file. The runner dials through `runnerLink`, and `plane` and the CLI through `clientLink`. */
export function useLinks() {
  const the = {
    async sandbox(options = {}) {
      const sandbox = await the.plane.sandboxes.create(options);
      onTestFinished(() => sandbox.delete());
      return sandbox;
    },
    start: async (command, options = {}) => (await the.sandbox()).start(command, { openStdin: true, ...options }),
  };
  beforeAll(async () => {
    const stack = await startStack({ runner: false, main: PROBED_WORKER });
    const [runnerLink, clientLink] = [await startLinkProxy(stack.url), await startLinkProxy(stack.url)];
    Object.assign(the, { stack, runnerLink, clientLink, api: stack.api });
    the.runner = await stack.addRunner({ url: runnerLink.url });
    the.plane = new Sandplane({ url: clientLink.url, token: stack.token });
    the.env = { SANDPLANE_URL: clientLink.url, SANDPLANE_TOKEN: stack.token };
  });
  afterAll(async () => {
    await the.stack?.stop();
    for (const link of [the.runnerLink, the.clientLink]) link?.close();
  });
  return the;
}

function transcript() {
  const parts = { stdout: [], stderr: [] };
  const bytes = (stream = "stdout") => Buffer.concat(parts[stream]);
  const text = (stream = "stdout") => bytes(stream).toString();
  return { parts, bytes, text, printed: (wanted) => until(() => text().includes(wanted)) };
}

/** Reads an attachment in the background. `end` is the exec's, or undefined after a detach. */
export function watch(attachment) {
  const seen = transcript();
  async function read() {
    for await (const event of attachment) {
      if (event.type === "end") return event.exec.end;
      seen.parts[event.type].push(event.bytes);
    }
  }
  const end = read();
  end.catch(() => {});
  return { ...seen, end };
}

/** A client of the bare protocol, which acknowledges nothing by itself. A refusal rejects with its status. */
export async function openSocket({ url, token }, exec, { query = "", protocols = [] } = {}) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const socket = new WebSocket(`${url.replace("http", "ws")}${exec}/attach?${query}`, protocols, { headers });
  const [seen, messages] = [transcript(), []];
  socket.on("message", (data, binary) => {
    if (binary) seen.parts[data[0] === 1 ? "stdout" : "stderr"].push(data.subarray(1));
    else messages.push(JSON.parse(data));
  });
  const closed = new Promise((resolve) => socket.on("close", resolve));
  const [[response]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  return {
    ...seen,
    socket,
    response,
    closed,
    type: (text) => socket.send(Buffer.from(text)),
    tell: (message) => socket.send(JSON.stringify(message)),
    heard: (type, test = () => true) => until(() => messages.find((each) => each.type === type && test(each))),
  };
}
