import type { CreateExec } from "../../protocol/api/execs.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { USER } from "../../protocol/guest.ts";
import type { ProcessSpec } from "../../protocol/link.ts";
import { DEFAULT_WAIT_MS } from "../../protocol/profiles.ts";
import { fromBase64, refuseOversized } from "../http/parse.ts";
import type { Rules } from "../policy/policy.ts";

const DEFAULT_SIZE = { cols: 80, rows: 24 };

export function stdinOf({ stdin, encoding }: CreateExec): Uint8Array | undefined {
  if (!stdin) return undefined;
  return encoding === "base64" ? fromBase64(stdin, "stdin") : toBytes(stdin);
}

export function processOf(request: CreateExec, { longestWaitMs }: Rules): ProcessSpec {
  const pty = request.pty === true ? DEFAULT_SIZE : request.pty || undefined;
  const { command, argv, cwd, env, openStdin = pty !== undefined, wait = true, user = USER.name } = request;
  refuseOversized([command, argv, env], "a command and its variables");
  const timeoutMs = request.timeoutMs ?? (wait ? Math.min(DEFAULT_WAIT_MS, longestWaitMs) : null);
  return { command, argv, cwd, env, asRoot: user === "root" || undefined, openStdin, pty, timeoutMs };
}
