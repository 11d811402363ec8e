import type { z } from "zod";
import { hasCode, SandplaneError } from "../../../../protocol/errors.ts";
import { USER } from "../../../../protocol/guest.ts";
import { newId } from "../../../../protocol/ids.ts";
import { detailsOf } from "../../../audit/details.ts";
import { startProcess } from "../../../execs/processes.ts";
import type { RpcInput, Source } from "../connect.ts";
import { eventsOf } from "./events.ts";
import type { Start } from "./messages.ts";

function folderOf(cwd: string, home: string): string {
  if (cwd.startsWith("/")) return cwd;
  if (/^~[^/]/.test(cwd)) throw new SandplaneError("invalid", "cwd: cannot expand another user's home");
  const rest = cwd.replace(/^~\/?/, "");
  return rest ? `${home}/${rest}` : home;
}

export async function start(input: RpcInput<z.output<typeof Start>>): Promise<Source> {
  const { caller, sandboxId, user, timeoutMs } = input;
  const { process, pty, tag, stdin } = input.message;
  const cwd = folderOf(process.cwd ?? "", user === "root" ? "/root" : USER.home);
  const request = {
    id: newId("ex"),
    argv: [process.cmd, ...process.args],
    env: process.envs,
    openStdin: stdin || pty !== undefined,
    pty: pty?.size,
    ...{ cwd, user, timeoutMs },
  };
  caller.note?.({ target: request.id, details: detailsOf(request) });
  try {
    return eventsOf(await startProcess(caller, sandboxId, request, { tag, cwd: process.cwd }), true);
  } catch (error) {
    const missing = hasCode(error, "invalid") && /^cwd .*(ENOENT|no such file)/is.test(error.message);
    throw missing ? new SandplaneError("invalid", `cwd '${cwd}' does not exist`) : error;
  }
}
