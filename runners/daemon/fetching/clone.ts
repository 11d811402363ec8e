import type { ExecEnd } from "../../../protocol/api/execs.ts";
import type { GitSeed } from "../../../protocol/api/sources.ts";
import { toText } from "../../../protocol/bytes.ts";
import { Channel } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { GuestMethods } from "../../../protocol/guest.ts";
import { newId } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Peer } from "../../../protocol/peer.ts";
import type { Login } from "./credentials.ts";
import type { Dial } from "./dial.ts";
import { cloneCommands, gitEnvironment, withoutSecrets } from "./git-commands.ts";
import { createProxy } from "./proxy.ts";
import { listenInGuest } from "./tunnel.ts";

const MAX_CONNECTIONS = 16;
const MESSAGE_LENGTH = 1000;

/** The server sent a clone that has credentials to another origin. */
export class LeftOrigin extends Error {}

export interface Remote {
  /** Without userinfo. */
  url: URL;
  login: Login | undefined;
}

function causeOf(end: ExecEnd, said: string, { login }: Remote): Error {
  if (end.reason === "spawn_failed")
    return new Error(`the runner's host needs git, installed under /usr (${end.message})`);
  if (end.reason === "out_of_memory") return new Error("git ran out of memory: raise limits.memoryMb, or give a depth");
  // A checkout gives no cause for a file that it could not write.
  if (/No space left on device|Disk quota exceeded|Out of diskspace|\berror: unable to write file /.test(said)) {
    return new SandplaneError("disk_full", "the repository does not fit in limits.diskMb");
  }
  if (said.includes("terminal prompts disabled")) {
    return new Error(login ? "the server refused the credentials" : "the server asks for a username and password");
  }
  return new Error(withoutSecrets(said, login).slice(-MESSAGE_LENGTH) || `git ended as ${JSON.stringify(end)}`);
}

/** Clones into the workspace of a guest that has no network. Git's only way out is a proxy that the daemon serves. */
export async function clone(peer: Peer<GuestMethods>, remote: Remote, seed: GitSeed, dial: Dial): Promise<void> {
  const { url, login } = remote;
  let refusal: unknown;
  const proxy = createProxy({
    // Git picks its headers once, by the first URL, and would go on sending them to where it was redirected.
    dial: (to, signal) =>
      login && to.origin !== url.origin ? Promise.reject(new LeftOrigin(to.origin)) : dial(to, signal),
    onRefusal: (error) => {
      refusal = error;
    },
  });
  const port = await listenInGuest(peer, { port: 0, maxConnections: MAX_CONNECTIONS }, proxy);
  const env = gitEnvironment(url, Number(port), login);
  for (const command of cloneCommands(url.href, seed)) {
    const process = { argv: ["git", ...command], env, openStdin: false, timeoutMs: LIMITS.cloneMs };
    const { result, output } = await peer.request("exec.start", { id: newId("rq"), process });
    if (result.end.reason === "exited" && result.end.exitCode === 0) continue;
    throw refusal ?? causeOf(result.end, toText(output[Channel.stderr] as Uint8Array), remote);
  }
}
