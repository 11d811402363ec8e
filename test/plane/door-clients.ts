// Each front door's way to send a sample as some client. Its answer is read back as the native API's status and error.
import { ERROR_STATUS } from "../../protocol/errors.ts";
import { envelope } from "../../src/compat/e2b/envelopes.ts";
import { probeOf } from "../support/probe.ts";

const CONNECT_STATUS = { unauthenticated: 401, permission_denied: 403, not_found: 404, resource_exhausted: 429 };

async function exchange({ url }, { method, path, body }, headers) {
  const payload = body instanceof Uint8Array ? body : JSON.stringify(body);
  const given = Object.entries(headers).filter(([, value]) => value !== undefined);
  const response = await fetch(url + path, { method, body: payload, headers: given });
  return { status: response.status, headers: response.headers, text: await response.text() };
}

/** Some doors say which approval they need only in their message. */
function answerOf(status, text, code?) {
  const approvalId = /needs approval (\w+)/.exec(text)?.[1];
  const error = { message: text, code: approvalId ? "approval_required" : code, approvalId };
  return { status, text, error: status < 300 ? undefined : error };
}

async function mcp(client, request) {
  const { status, text } = await exchange(client, request, {
    authorization: client.token && `Bearer ${client.token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  });
  if (status === 405) return answerOf(200, text);
  const { result, error } = JSON.parse(text.startsWith("{") ? text : /^data: (.*)/m.exec(text)[1]);
  const code = (error?.data ?? result?._meta?.["sandplane/error"])?.code;
  return answerOf(ERROR_STATUS[code] ?? (error ? 500 : status), text, code);
}

export function mcpTool({ name, inSandbox }) {
  return (client, { body, sandboxId, ...request }) => {
    const params = { name, arguments: { ...(inSandbox && { sandboxId }), ...body } };
    return mcp(client, { ...request, body: { jsonrpc: "2.0", id: 1, method: "tools/call", params } });
  };
}

async function rhema(client, request) {
  const { status, text, headers } = await exchange(client, request, { "x-rhema-token": client.token });
  const code = headers.get("sandplane-error");
  return answerOf(ERROR_STATUS[code] ?? status, text, code);
}

async function e2bApi(client, request) {
  const { status, text } = await exchange(client, request, { "x-api-key": client.token?.replace("sp_", "e2b_") });
  return answerOf(status, text);
}

/** The API gives a bound token passes for its own sandbox only, so that is the one which it shows. */
async function passOf(stack, { token, id, sandboxId: own }, kind, sandboxId) {
  if (id) return probeOf(stack).pass(kind, own ?? sandboxId, id);
  return token && `${kind}_${"0".repeat(48)}_${sandboxId}_admin`;
}

async function e2bSandbox(stack, client, { sample: { pass: kind, stream, headers }, sandboxId, ...request }) {
  const body = stream ? Buffer.concat([request.body].flat().map((each) => envelope(each))) : request.body;
  const { status, text } = await exchange(
    client,
    { ...request, body },
    {
      "e2b-sandbox-id": sandboxId,
      [kind === "spe" ? "x-access-token" : "e2b-traffic-access-token"]: await passOf(stack, client, kind, sandboxId),
      "content-type": stream ? "application/connect+json" : "application/json",
      ...headers,
    },
  );
  const code = /\{"code":"(\w+)"/.exec(text)?.[1];
  // To E2B's SDKs, a sandbox that is not there is 502 or unavailable.
  if (status === 502 || code === "unavailable") return answerOf(404, text);
  return answerOf(code ? (CONNECT_STATUS[code] ?? 400) : status, text);
}

export function doorsOf(stack) {
  const e2b = (client, request) => (request.sample.pass ? e2bSandbox(stack, client, request) : e2bApi(client, request));
  return { mcp, rhema, e2b };
}
