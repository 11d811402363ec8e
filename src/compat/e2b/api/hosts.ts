import { E2B_PORTS } from "../../../../protocol/ports.ts";

const HOST = /^(\d+)-(sb[a-z\d]{23})\./;

/** Without E2B_SANDBOX_URL, the SDKs look for the sandbox doors at two ports' hosts. The host then names the sandbox. */
export function forSandboxDoors(request: Request): Request | undefined {
  const [, port, sandboxId] = HOST.exec(URL.parse(request.url)?.hostname ?? "") ?? [];
  if (!sandboxId || !E2B_PORTS.includes(Number(port))) return undefined;
  const named = new Request(request);
  named.headers.set("E2b-Sandbox-Id", sandboxId);
  return named;
}
