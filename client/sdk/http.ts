import type { Approval } from "../../protocol/api/approvals.ts";
import { type ErrorBody, hasCode, messageOf, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRequestId, REQUEST_ID_HEADER } from "../../protocol/request-id.ts";
import { Retry } from "./retry.ts";
import type { Settings } from "./settings.ts";

export interface CallOptions {
  /** Stops waiting. It does not undo the call, and does not end a process. */
  signal?: AbortSignal | undefined;
}

export type Query = Record<string, string | number | boolean | string[] | undefined>;

export interface ApiRequest extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  /** Bytes, a Blob or a stream go as they are, and anything else as JSON. */
  body?: object;
  /** Sending it twice could have two effects, so it is retried only if it is known to have had none. */
  once?: boolean;
  /** The answer waits on a process, so it may outlast the time-outs of fetch and of proxies. */
  patient?: boolean;
  /** Sees the headers of each successful answer. */
  onHeaders?: (headers: Headers) => void;
}

/** A server that has never answered is more likely a wrong URL than an outage, and the user should hear soon. */
const FIRST_CONTACT_MS = 2000;

/** A server that has lost its runner says so before this, so a request that was held longer was really waiting. */
const HELD_MS = LIMITS.reconnectGraceMs + LIMITS.pingMs;

/** What gateways answer, without our error body, when they have lost the server. */
const GATEWAY_STATUSES = [502, 503, 504, 520, 521, 522, 523, 524];

/** An id as one segment of a path. URLs resolve dot segments even when escaped, which would change the route. */
export function segment(id: string): string {
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) {
    throw new SandplaneError("invalid", `${JSON.stringify(id)} is not an id`);
  }
  return encodeURIComponent(id);
}

function search(query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, String(one)]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs as [string, string][])}` : "";
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The server's own failure names its request, which is how an operator finds it in the logs. */
function errorOf(body: ErrorBody, { status, headers }: Response): SandplaneError {
  const requestId = headers.get(REQUEST_ID_HEADER);
  if (status < 500 || !isRequestId(requestId)) return SandplaneError.from(body);
  return SandplaneError.from({ ...body, requestId, message: `${body.message} [request ${requestId}]` });
}

export class Http {
  readonly #settings: Settings;
  #answered = false;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  retry(signal: AbortSignal | undefined): Retry {
    const { retryMs } = this.#settings;
    return new Retry(() => (this.#answered ? retryMs : Math.min(retryMs, FIRST_CONTACT_MS)), signal);
  }

  /** Sends a request until it is answered, and returns the JSON of the answer. */
  async call<Result = void>(request: ApiRequest): Promise<Result> {
    const retry = this.retry(request.signal);
    for (;;) {
      const sentAt = Date.now();
      try {
        const response = await this.open(request);
        if (response.status === 204) return undefined as Result;
        const result = parseJson(await this.overNetwork(response.text()));
        if (result === undefined) throw this.#foreign(response);
        return result as Result;
      } catch (error) {
        request.signal?.throwIfAborted();
        if (await this.#approved(error, request)) continue;
        // The rate is checked before anything is done.
        const tooSoon = hasCode(error, "rate_limited") && error.details.field === "requestsPerSecond";
        if (request.once && (!tooSoon || request.body instanceof ReadableStream)) throw error;
        if (request.patient && Date.now() - sentAt >= HELD_MS) retry.progressed();
        await retry.after(error);
      }
    }
  }

  async decisionOn(approvalId: string, signal: AbortSignal | undefined): Promise<Approval> {
    const path = `/approvals/${segment(approvalId)}`;
    for (;;) {
      const approval = await this.call<Approval>({ method: "GET", path, query: { wait: true }, patient: true, signal });
      if (approval.state !== "pending") return approval;
    }
  }

  /** A gated request had no effect, so any can be sent again, unless its body was a stream. */
  async #approved(error: unknown, { body, signal }: ApiRequest): Promise<boolean> {
    const { waitForApproval } = this.#settings;
    const approvalId = hasCode(error, "approval_required") && error.details.approvalId;
    if (!approvalId || !waitForApproval || body instanceof ReadableStream) return false;
    if (waitForApproval !== true) waitForApproval(approvalId);
    const { state } = await this.decisionOn(approvalId, signal);
    // If a request just like this one has used it, this one asks for its own.
    if (state === "approved" || state === "used") return true;
    throw new SandplaneError(
      "forbidden",
      `approval ${approvalId} ${state === "denied" ? "was denied" : "has expired"}`,
      { approvalId },
    );
  }

  /** Where a request goes and with what token, also for a WebSocket, which does not go through fetch. */
  locate({ path, query }: ApiRequest): { url: string; token: string } {
    const { url, token } = this.#settings;
    return { url: `${url}/v1${path}${search(query)}`, token };
  }

  /** One attempt, which returns a successful response with its body unread. */
  async open(request: ApiRequest): Promise<Response> {
    const { method, headers, body, signal, onHeaders } = request;
    const { url, token } = this.locate(request);
    const { fetch } = this.#settings;
    const raw = body instanceof Uint8Array || body instanceof Blob || body instanceof ReadableStream;
    const type = body && { "content-type": raw ? "application/octet-stream" : "application/json" };
    const response = await this.overNetwork(
      fetch(url, {
        method,
        headers: { authorization: `Bearer ${token}`, ...type, ...headers },
        body: raw ? (body as Uint8Array<ArrayBuffer>) : JSON.stringify(body),
        ...(body instanceof ReadableStream && { duplex: "half" }),
        // Following a redirect would turn a POST into a GET.
        redirect: "manual",
        signal,
      }),
    );
    this.#answered = true;
    if (response.ok) {
      onHeaders?.(response.headers);
      return response;
    }
    const answer = parseJson(await this.overNetwork(response.text())) as { error?: ErrorBody } | null | undefined;
    throw answer?.error?.code ? errorOf(answer.error, response) : this.#foreign(response);
  }

  /** Each runtime has its own errors for a broken connection. This gives them one code. */
  async overNetwork<Result>(work: Promise<Result>): Promise<Result> {
    try {
      return await work;
    } catch (error) {
      const reason = (error instanceof Error && error.cause && messageOf(error.cause)) || messageOf(error);
      throw new SandplaneError("disconnected", `the connection to ${this.#settings.url} failed: ${reason}`);
    }
  }

  #foreign({ status }: Response): SandplaneError {
    const code = GATEWAY_STATUSES.includes(status) ? "disconnected" : "internal";
    return new SandplaneError(code, `${this.#settings.url} answered HTTP ${status}, but not as a Sandplane API does`);
  }
}
