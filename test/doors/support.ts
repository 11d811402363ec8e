import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export async function connectMcp(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const call = async (name, input = {}, options = {}) => {
    const result = await client.callTool({ name, arguments: input }, undefined, options);
    return { ...result, text: result.content[0].text, error: result._meta?.["sandplane/error"] };
  };
  /** The text of a call that must succeed. */
  const ok = async (name, input) => {
    const { isError, text } = await call(name, input);
    if (isError) throw new Error(text);
    return text;
  };
  return { client, call, ok };
}

export function mcpOverHttp({ url, token }) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return connectMcp(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
}

/** Parts a tool's text at its hint, as a model would. */
export function hintIn(text) {
  const found = /\n\[([^\n]*): call (\w+) with (\{.*\})\]\n/.exec(text);
  if (!found) return { before: text };
  const [whole, what, tool, input] = found;
  const after = text.slice(found.index + whole.length);
  return { before: text.slice(0, found.index), what, tool, input: JSON.parse(input), after };
}

/** All that following hints gives, from a first answer on. */
export async function followHints({ ok }, text, separator = "") {
  const { before, tool, input } = hintIn(text);
  return tool ? before + separator + (await followHints({ ok }, await ok(tool, input), separator)) : before;
}

export function rhemaClient({ url, token }) {
  return async (session, verb, body) => {
    const init = { method: "POST", headers: { "x-rhema-token": token }, body: JSON.stringify(body) };
    const response = await fetch(`${url}/rhema/${encodeURIComponent(session)}/${verb}`, init);
    return { status: response.status, body: await response.json() };
  };
}
