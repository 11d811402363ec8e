// Connect RPC with the JSON codec and no compression, which is all that E2B's SDKs use.
import type { z } from "zod";
import { toText } from "../../../protocol/bytes.ts";
import { type ErrorCode, SandplaneError } from "../../../protocol/errors.ts";
import { USER } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { disclose } from "../../db/database.ts";
import type { HttpContext } from "../../http/enter.ts";
import { fromBase64, parse, readJson } from "../../http/parse.ts";
import { streamResponse } from "../../http/stream.ts";
import { type DoorInput, type DoorRoute, type DoorSpec, doorRoute } from "../door.ts";
import { autoResuming, awayMessage, isAway } from "./api/away.ts";
import { sandboxDoor } from "./doors.ts";
import { END, envelope, messagesOf } from "./envelopes.ts";

const STATUS = {
  invalid_argument: 400,
  failed_precondition: 400,
  out_of_range: 400,
  unauthenticated: 401,
  permission_denied: 403,
  not_found: 404,
  already_exists: 409,
  resource_exhausted: 429,
  internal: 500,
  data_loss: 500,
  unimplemented: 501,
  unavailable: 503,
  deadline_exceeded: 504,
} as const;

export type ConnectCode = keyof typeof STATUS;

/** The SDKs read `unavailable` as "the sandbox is gone", and `resource_exhausted` as a rate limit. */
const CODES: Partial<Record<ErrorCode, ConnectCode>> = {
  invalid: "invalid_argument",
  too_large: "invalid_argument",
  not_supported: "unimplemented",
  unauthorized: "unauthenticated",
  forbidden: "permission_denied",
  profile_locked: "permission_denied",
  approval_required: "permission_denied",
  not_found: "not_found",
  conflict: "failed_precondition",
  sandbox_stopped: "unavailable",
  output_dropped: "data_loss",
  range_not_satisfiable: "out_of_range",
  quota_exceeded: "resource_exhausted",
  rate_limited: "resource_exhausted",
};

const STREAM = { "content-type": "application/connect+json" };
const KEEP_ALIVE_MS = 15_000;

/** For where Connect's code does not follow from ours. The audit log gets ours. */
export class ConnectError extends SandplaneError {
  readonly connectCode: ConnectCode;

  constructor(connectCode: ConnectCode, code: ErrorCode, message: string) {
    super(code, message);
    this.connectCode = connectCode;
  }
}

export function deadlineExceeded(): ConnectError {
  return new ConnectError("deadline_exceeded", "invalid", "context deadline exceeded");
}

function bodyOf(error: SandplaneError): { code: ConnectCode; message: string } {
  if (isAway(error)) return { code: "unavailable", message: awayMessage(error) };
  const code = error instanceof ConnectError ? error.connectCode : (CODES[error.code] ?? "internal");
  return { code, message: error.message };
}

/** A stream's error goes in its last envelope, because the SDKs misread an HTTP status there. */
const CONNECT_DOOR = sandboxDoor((error, { req }) => {
  const body = bodyOf(error);
  if (!req.header("content-type")?.startsWith("application/connect+"))
    return Response.json(body, { status: STATUS[body.code] });
  return new Response(envelope({ error: body }, END), { headers: STREAM });
});

/** Who a request acts as. A sandbox has no users but these two. */
export function userNamed(name: string | undefined): "user" | "root" {
  if (!name || name === USER.name) return USER.name;
  if (name === "root") return name;
  throw new SandplaneError("unauthorized", `invalid username: '${name.slice(0, 64)}' (the users are user and root)`);
}

export function userOf({ req }: HttpContext): "user" | "root" {
  const basic = /^basic +(.*)$/i.exec(req.header("authorization") ?? "")?.[1];
  return userNamed(basic && toText(fromBase64(basic, "Authorization")).split(":")[0]);
}

function timeoutOf({ req }: HttpContext): number | undefined {
  const text = req.header("connect-timeout-ms") ?? "0";
  // A client in JavaScript sends whatever number it was given.
  if (!/^\d{1,16}(\.\d+)?$/.test(text)) throw new SandplaneError("invalid", "Connect-Timeout-Ms: must be a number");
  return Math.min(Math.ceil(Number(text)), LIMITS.timeoutMs) || undefined;
}

export interface Rpc<Schema extends z.ZodType> extends Pick<DoorSpec, "action" | "kind" | "scope"> {
  /** Such as `/process.Process/List`. */
  path: string;
  /** Protobuf's JSON leaves out fields that have their default, and may gain new ones. */
  request: Schema;
}

export interface RpcInput<Message> extends DoorInput {
  message: Message;
  user: "user" | "root";
  timeoutMs: number | undefined;
}

function rpcRoute<Message>(
  { request: _request, ...spec }: Rpc<z.ZodType>,
  read: (request: Request) => Message | Promise<Message>,
  handler: (input: RpcInput<Message>) => Promise<unknown>,
  repeatable = true,
): DoorRoute {
  return doorRoute(CONNECT_DOOR, { ...spec, method: "post" }, async (input) => {
    const { context } = input;
    if (!/^application\/(connect\+)?json\b/.test(context.req.header("content-type") ?? ""))
      throw new SandplaneError("not_supported", "only Connect's JSON codec is supported");
    const [user, timeoutMs] = [userOf(context), timeoutOf(context)];
    const whole = { ...input, user, timeoutMs, message: await read(context.req.raw) };
    // A stream that has been read from cannot be tried again.
    const work = (): Promise<unknown> => handler(whole);
    return (await (repeatable ? autoResuming(input.caller, input.sandboxId, work) : work())) ?? {};
  });
}

/** A handler that returns nothing answers the empty message. */
export function unary<Schema extends z.ZodType>(
  rpc: Rpc<Schema>,
  handler: (input: RpcInput<z.output<Schema>>) => Promise<unknown>,
): DoorRoute {
  return rpcRoute(rpc, async (request) => parse(rpc.request, await readJson(request), "message"), handler);
}

/** Takes a message, or an envelope that is already made. */
export type Send = (message: object | Uint8Array) => Promise<void>;

export interface Source {
  /** Sent while the stream is open, so that nothing on the way cuts a silent one. */
  keepAlive: object;
  /** Its failure becomes the stream's error. */
  produce(send: Send): Promise<void>;
  /** Must make `produce` settle. It is called at the deadline, when the client has gone, and at the end. */
  close(): void;
}

/** The handler opens the source. The stream ends with `deadline_exceeded` at the request's timeout. */
export function serverStream<Schema extends z.ZodType>(
  rpc: Rpc<Schema>,
  handler: (input: RpcInput<z.output<Schema>>) => Promise<Source>,
): DoorRoute {
  const read = async (request: Request): Promise<z.output<Schema>> => {
    let only: z.output<Schema> | undefined;
    for await (const message of messagesOf(request, rpc.request)) {
      if (only !== undefined) throw new SandplaneError("invalid", "the request has more than one message");
      only = message;
    }
    if (only === undefined) throw new SandplaneError("invalid", "the request has no message");
    return only;
  };
  return rpcRoute(rpc, read, async (input) => {
    const source = await handler(input);
    const askedMs = Number(input.context.req.header("keepalive-ping-interval")) * 1000;
    return streamResponse(input.caller, STREAM, source, async (write) => {
      const send: Send = (message) => write(message instanceof Uint8Array ? message : envelope(message));
      const pace = askedMs >= 1000 ? Math.min(askedMs, KEEP_ALIVE_MS) : KEEP_ALIVE_MS;
      const keepAlive = setInterval(() => send(source.keepAlive).catch(() => source.close()), pace);
      let late = false;
      const expire = (): void => {
        late = true;
        source.close();
      };
      const deadline = input.timeoutMs === undefined ? null : setTimeout(expire, input.timeoutMs);
      const failure = await source.produce(send).then(
        () => undefined,
        (cause) => ({ cause }),
      );
      clearInterval(keepAlive);
      clearTimeout(deadline);
      // If it is the client that has gone, this write fails first, and nothing is logged.
      if (failure) await send(source.keepAlive);
      const error = late ? deadlineExceeded() : failure && disclose(failure.cause);
      await write(envelope({ error: error && bodyOf(error) }, END));
    });
  });
}

/** The answer is the empty message, once the handler has taken the client's last. */
export function clientStream<Schema extends z.ZodType>(
  rpc: Rpc<Schema>,
  handler: (input: RpcInput<AsyncGenerator<z.output<Schema>>>) => Promise<void>,
): DoorRoute {
  return rpcRoute(
    rpc,
    (request) => messagesOf(request, rpc.request),
    async (input) => {
      await handler(input);
      return new Response(new Blob([envelope({}), envelope({}, END)]), { headers: STREAM });
    },
    false,
  );
}
