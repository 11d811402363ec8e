import * as current from "e2b";
import * as older from "e2b-2.45";
import { needPrograms } from "../support/programs.ts";
import { type StackOptions, startStack } from "../support/stack.ts";

/** Both versions of the SDK, for `describe.each`. The older is typed as the current one. */
export const SDKS = [
  { version: "current", sdk: current },
  { version: "2.45", sdk: older as unknown as typeof current },
];

export const e2bKey = (token: string) => token.replace(/^sp_/, "e2b_");

const ROOM = { sandboxes: 100, cpus: 200, memoryMb: 204_800 };

/**
 * A stack with room for many workstations. It also sets this process's E2B variables, so that a call
 * which is given no `options` stays on loopback too.
 */
export async function startE2b({ runner = {}, ...rest }: StackOptions = {}) {
  needPrograms({ sudo: "sudo" });
  const capacity = {
    SANDPLANE__CAPACITY__SANDBOXES: `${ROOM.sandboxes}`,
    SANDPLANE__CAPACITY__CPUS: `${ROOM.cpus}`,
    SANDPLANE__CAPACITY__MEMORY_MB: `${ROOM.memoryMb}`,
  };
  const stack = await startStack({ ...rest, runner: runner && { ...runner, env: { ...capacity, ...runner.env } } });
  await stack.admin.ok("PATCH", "/v1/tenants/default", { quota: ROOM });
  const options = { apiKey: e2bKey(stack.token), apiUrl: stack.url, sandboxUrl: stack.url, domain: "sbx.invalid" };
  delete process.env.E2B_DEBUG;
  Object.assign(process.env, {
    E2B_API_KEY: options.apiKey,
    E2B_API_URL: stack.url,
    E2B_SANDBOX_URL: stack.url,
    E2B_VOLUME_API_URL: stack.url,
    E2B_DOMAIN: options.domain,
  });
  return { ...stack, options };
}

export type E2bStack = Awaited<ReturnType<typeof startE2b>>;
