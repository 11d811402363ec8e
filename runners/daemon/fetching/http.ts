import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { isIP } from "node:net";
import { connect as startTls } from "node:tls";
import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { noteTraffic } from "../garbage.ts";
import { basicToken, loginOf } from "./credentials.ts";
import { type Dial, hostOf } from "./dial.ts";
import { shown } from "./failures.ts";

const REDIRECTS = [301, 302, 303, 307, 308];

export interface GetOptions {
  dial: Dial;
  signal: AbortSignal;
  /** Asked before each request, also after a redirect. It gives that request's headers, or refuses it by throwing. */
  admit?: (url: URL) => OutgoingHttpHeaders;
}

/** An answer that is neither a success nor a redirect. */
export class StatusError extends Error {
  readonly status: number;
  readonly origin: string;
  /** How the server wants to be logged in to. */
  readonly challenge: string;

  constructor(url: URL, { statusCode = 0, headers }: IncomingMessage) {
    super(`${url.host} answered HTTP ${statusCode}`);
    this.status = statusCode;
    this.origin = url.origin;
    this.challenge = headers["www-authenticate"] ?? "";
  }
}

async function getOnce(url: URL, headers: OutgoingHttpHeaders, { dial, signal }: GetOptions): Promise<IncomingMessage> {
  const socket = await dial(url, signal);
  const host = hostOf(url);
  const createConnection = (): typeof socket =>
    url.protocol === "https:" ? startTls({ socket, host, ...(!isIP(host) && { servername: host }) }) : socket;
  return new Promise((resolve, reject) => {
    const all = { host: url.host, "user-agent": "sandplane", "accept-encoding": "identity", ...headers };
    request({ createConnection, path: url.pathname + url.search, headers: all }, resolve)
      .on("error", reject)
      .end();
  });
}

function redirected(from: URL, location: string): URL {
  const to = URL.parse(location, from.href);
  if (!to || !/^https?:$/.test(to.protocol))
    throw new SandplaneError("forbidden", "it redirects to no http or https URL");
  if (from.protocol === "https:" && to.protocol === "http:") {
    throw new SandplaneError("forbidden", `it redirects from https to ${shown(to)}`);
  }
  return to;
}

/** A successful answer to a GET, after redirects. The caller must read it to its end, or destroy it. */
export async function get(first: URL, options: GetOptions): Promise<IncomingMessage> {
  const login = loginOf(first);
  let url = first;
  for (let hops = 0; hops <= LIMITS.redirects; hops++) {
    const own = login && url.origin === first.origin && { authorization: `Basic ${basicToken(login)}` };
    const answer = await getOnce(url, { ...options.admit?.(url), ...own }, options);
    const { statusCode = 0, headers } = answer;
    if (statusCode === 200 || statusCode === 206) return answer;
    answer.destroy();
    if (!REDIRECTS.includes(statusCode) || !headers.location) throw new StatusError(url, answer);
    url = redirected(url, headers.location);
  }
  throw new SandplaneError("source_failed", `it redirects more than ${LIMITS.redirects} times`);
}

/** An answer's body, up to a limit. */
export async function* bodyOf(answer: IncomingMessage, most: number, tooMuch: () => Error): AsyncGenerator<Buffer> {
  let left = most;
  try {
    for await (const bytes of answer) {
      left -= bytes.length;
      if (left < 0) break;
      noteTraffic(bytes.length);
      yield bytes;
    }
  } catch {
    // Node's own word for this is only "aborted".
    throw new Error("the connection was cut or fell silent before the end");
  }
  if (left < 0) throw tooMuch();
}
