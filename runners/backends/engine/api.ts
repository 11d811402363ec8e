import { type ClientRequest, type IncomingMessage, request } from "node:http";
import { PassThrough, type Readable } from "node:stream";
import { text } from "node:stream/consumers";

/** How long an engine may stay silent. An import is given longer, because it answers only once it has unpacked. */
const SILENCE_MS = { call: 60_000, upload: 30 * 60_000 };
const FRAME_HEADER_BYTES = 8;

/** The engine's own refusal. Any other error means that it could not be reached. */
export class EngineError extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(`the engine answered ${status}: ${messageIn(body)}`);
    this.status = status;
  }
}

function messageIn(body: string): string {
  try {
    return JSON.parse(body).message ?? body;
  } catch {
    return body.trim().slice(0, 1000);
  }
}

/** For `catch`: these refusals mean that there is nothing to do, or nothing to find. */
export const unlessStatus =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof EngineError && statuses.includes(error.status))) throw error;
  };

async function* textOfFrames(stream: Readable): AsyncGenerator<string> {
  let held = Buffer.alloc(0);
  const frameEnd = (): number =>
    held.length < FRAME_HEADER_BYTES ? Infinity : FRAME_HEADER_BYTES + held.readUInt32BE(4);
  for await (const bytes of stream) {
    held = Buffer.concat([held, bytes]);
    for (let end = frameEnd(); end <= held.length; end = frameEnd()) {
      yield held.toString("utf8", FRAME_HEADER_BYTES, end);
      held = held.subarray(end);
    }
  }
  // Podman reports a failure to start as bare text.
  yield held.toString();
}

/** A container's stdout and stderr together. */
export interface Output {
  text: AsyncIterable<string>;
  close(): void;
}

/** Docker's Engine API on a unix socket. Podman serves it too. */
export class EngineApi {
  readonly #socketPath: string;
  readonly #prefix: string;

  constructor(socketPath: string, version?: string) {
    this.#socketPath = socketPath;
    this.#prefix = version ? `/v${version}` : "";
  }

  async call<Answer = unknown>(method: string, path: string, body?: unknown): Promise<Answer> {
    const sent = this.#open(method, path, body === undefined ? {} : { "content-type": "application/json" });
    const answer = await text(await this.#answer(sent.end(JSON.stringify(body))));
    // Some of Podman's answers are a bare id.
    return /^[[{]/.test(answer) ? JSON.parse(answer) : (undefined as Answer);
  }

  /** The answer is a JSON object a line, and tells of a failure only there. */
  async upload(path: string, tar: AsyncIterable<Uint8Array>): Promise<void> {
    const sent = this.#open("POST", path, { "content-type": "application/x-tar" }, SILENCE_MS.upload);
    // A source that fails must cut the request short, or the engine would take half an archive for a whole one.
    PassThrough.from(tar)
      .on("error", (error) => sent.destroy(error))
      .pipe(sent);
    const lines = (await text(await this.#answer(sent))).split("\n").filter((line) => line.trim());
    const failure = lines.map((line) => JSON.parse(line).error).find(Boolean);
    if (failure) throw new EngineError(500, failure);
  }

  /** Works with no logging driver, for a container that has yet to start. */
  attach(container: string): Promise<Output> {
    const headers = { connection: "Upgrade", upgrade: "tcp" };
    const sent = this.#open("POST", `/containers/${container}/attach?stream=1&stdout=1&stderr=1`, headers);
    const outputOf = (stream: Readable): Output => ({ text: textOfFrames(stream), close: () => stream.destroy() });
    return new Promise((resolve, reject) => {
      sent.on("upgrade", (_, socket, head) => {
        socket.setTimeout(0).on("error", reject).unshift(head);
        resolve(outputOf(socket));
      });
      this.#answer(sent.end()).then((response) => resolve(outputOf(response)), reject);
    });
  }

  #open(method: string, path: string, headers = {}, timeout = SILENCE_MS.call): ClientRequest {
    // A connection of its own, so that a restarted engine fails no later call.
    const options = { socketPath: this.#socketPath, agent: false, method, path: this.#prefix + path, headers, timeout };
    const sent = request(options);
    return sent.on("timeout", () => sent.destroy(new Error(`the engine did not answer within ${timeout} ms`)));
  }

  async #answer(sent: ClientRequest): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      sent.on("response", resolve).on("error", (error: NodeJS.ErrnoException) => {
        if (error.syscall === "connect") error.message = `cannot reach the engine: ${error.message}`;
        reject(error);
      });
    });
    const { statusCode = 0 } = response;
    if (statusCode >= 400) throw new EngineError(statusCode, await text(response));
    return response;
  }
}
