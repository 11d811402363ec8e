import { Sandplane } from "../../client/sdk/index.ts";
import { startCli } from "../clients/cli.ts";

export const sdkOf = ({ url, token }, options = {}) => new Sandplane({ url, token, ...options });

/** Runs the real CLI with a client's token, and returns what it printed. */
export async function cli({ url, token }, ...args) {
  const { code, stdout, stderr } = await startCli(args, { SANDPLANE_URL: url, SANDPLANE_TOKEN: token }).done;
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

export const setQuota = (stack, { tenantId }, quota) => stack.admin.ok("PATCH", `/v1/tenants/${tenantId}`, { quota });

/** The answer to a POST, with its `Retry-After` in seconds. */
export async function post(api, path, body = {}) {
  const response = await api.raw("POST", path, { body: JSON.stringify(body) });
  return { status: response.status, body: await response.json(), wait: Number(response.headers.get("retry-after")) };
}

export const usageOf = (api, query = "") => api.ok("GET", `/v1/usage?${query}`);
