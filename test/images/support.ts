import { readdirSync } from "node:fs";
import { type RequestListener, request } from "node:http";
import { join } from "node:path";
import { type ServerOptions, startServer } from "../sources/http-server.ts";
import { refusal } from "../support/fixture.ts";

export const LOGIN = { username: "alice", password: "pässword: of alice" };

export const stdoutOf = async (sandbox, command: string) => {
  const { stdout, stderr, end } = await sandbox.exec(command);
  if (end.exitCode !== 0) throw new Error(`${command}: ${JSON.stringify(end)} ${stderr}`);
  return stdout;
};

/** What a command prints in a new sandbox, which is then deleted. */
export async function runIn(api, image: string | undefined, command: string) {
  const sandbox = await api.create({ image });
  return stdoutOf(sandbox, command).finally(sandbox.delete);
}

export const tryImage = (api, image: string) => api.send("POST", "/v1/sandboxes", { image });

const STATUS = { source_failed: 422, forbidden: 403, too_large: 413 };
export const refusedImage = (message, code: keyof typeof STATUS = "source_failed") =>
  refusal(STATUS[code], code, { field: "image", message });

/** The images in a runner's store that were pulled or imported. */
export const storedIn = ({ base }) => readdirSync(join(base, "images")).filter((name) => /^im[\da-f]{40}$/.test(name));
export const draftsIn = ({ base }) => readdirSync(join(base, "images/drafts"));

/** A server that passes requests on to a registry, unless a test's `intercept` answers them and returns true. */
export async function startFront(registryHost: string, options?: ServerOptions) {
  const { url, stop } = await startServer((asked, reply) => {
    front.seen.push({ url: asked.url, authorization: asked.headers.authorization });
    if (!front.intercept?.(asked, reply)) front.pass(asked, reply);
  }, options);
  const front = {
    host: new URL(url).host,
    seen: [],
    intercept: undefined,
    pass: ((asked, reply) => {
      const headers = { accept: asked.headers.accept ?? "*/*" };
      const relay = (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers));
      request(`http://${registryHost}${asked.url}`, { headers }, relay)
        .on("error", () => reply.destroy())
        .end();
    }) as RequestListener,
    reset() {
      Object.assign(front, { seen: [], intercept: undefined });
    },
    stop,
  };
  return front;
}

export type Front = Awaited<ReturnType<typeof startFront>>;
