import { z } from "zod";
import { withDeadline } from "../../protocol/async.ts";
import { toText } from "../../protocol/bytes.ts";
import type { Call } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { MessageKind, type PortRequest, type ResponseHead, readMessage } from "../../protocol/ports.ts";
import type { Caller } from "../access/caller.ts";
import { autoResuming } from "../compat/e2b/api/away.ts";
import { discardBody } from "../http/parse.ts";
import { sendBody, streamResponse } from "../http/stream.ts";
import { connect } from "./connect.ts";
import { joinSocket } from "./socket.ts";

const Head = z.object({
  status: z.union([z.literal(101), z.int().min(200).max(599)]),
  headers: z.array(z.tuple([z.string(), z.string()])),
});
const WITHOUT_BODY = [204, 205, 304];

export const isUpgrade = ({ headers }: Request): boolean => headers.get("upgrade")?.toLowerCase() === "websocket";

async function readHead(call: Call, port: number, upgrade: boolean): Promise<ResponseHead> {
  const late = (): Error => new SandplaneError("conflict", `port ${port} did not answer`);
  const message = await withDeadline(readMessage(call), LIMITS.idleStreamMs, late);
  const head = message?.kind === MessageKind.head ? Head.safeParse(JSON.parse(toText(message.bytes))).data : undefined;
  if (head && (upgrade || head.status !== 101)) return head;
  throw new SandplaneError("conflict", `port ${port} gave no proper HTTP answer`);
}

/** An app may answer before it has read it all. */
async function upload(request: Request, call: Call): Promise<void> {
  await sendBody(request.body, call).catch(() => call.cancel());
  await discardBody(request);
}

/** Passes one request to an app, and streams its answer back. */
export async function exchange(
  caller: Caller,
  request: Request,
  params: PortRequest,
  clean: (headers: ResponseHead["headers"]) => Headers,
): Promise<Response> {
  const upgrade = isUpgrade(request);
  const call = await autoResuming(caller, params.sandboxId, () =>
    connect(caller, upgrade ? "port.socket" : "port.request", params),
  );
  try {
    if (!upgrade) caller.waitUntil(upload(request, call));
    const head = await readHead(call, params.port, upgrade);
    const [{ status }, headers] = [head, clean(head.headers)];
    if (status === 101) return joinSocket(caller, call, headers);
    if (request.method === "HEAD" || WITHOUT_BODY.includes(status)) {
      call.cancel();
      return new Response(null, { status, headers, encodeBody: "manual" });
    }
    const length = headers.get("content-length");
    if (!Number.isSafeInteger(Number(length)))
      throw new SandplaneError("conflict", `port ${params.port} gave no proper HTTP answer: its length is too large`);
    const source = { close: () => call.cancel() };
    const { body } = streamResponse(caller, length ? { "content-length": length } : {}, source, async (write) => {
      for await (const { bytes } of call) await write(bytes);
    });
    // Otherwise workerd would compress what is compressed already.
    return new Response(body, { status, headers, encodeBody: "manual" });
  } catch (error) {
    call.cancel();
    throw error;
  }
}
