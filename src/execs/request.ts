import type { CreateExec } from "../../protocol/api/execs.ts";
import { toBytes } from "../../protocol/bytes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { USER } from "../../protocol/guest.ts";
import type { ProcessSpec } from "../../protocol/link.ts";
import { DEFAULT_WAIT_MS, type Profile } from "../../protocol/profiles.ts";
import { fromBase64, refuseOversized } from "../http/parse.ts";

const DEFAULT_SIZE = { cols: 80, rows: 24 };

export function stdinOf({ stdin, encoding }: CreateExec): Uint8Array | undefined {
  if (!stdin) return undefined;
  return encoding === "base64" ? fromBase64(stdin, "stdin") : toBytes(stdin);
}

export function processOf(request: CreateExec, { longestWaitMs, allowRoot }: Profile): ProcessSpec {
  const pty = request.pty === true ? DEFAULT_SIZE : request.pty || undefined;
  const { command, argv, cwd, env, openStdin = pty !== undefined, wait = true, user = USER.name } = request;
  refuseOversized([command, argv, env], "a command and its variables");
  if (user === "root" && !allowRoot) {
    throw new SandplaneError("forbidden", "user: root needs a profile that allows it, such as workstation", {
      field: "user",
    });
  }
  const timeoutMs = request.timeoutMs ?? (wait ? DEFAULT_WAIT_MS : null);
  if (wait && timeoutMs && timeoutMs > longestWaitMs) {
    const message = `timeoutMs: this profile waits at most ${longestWaitMs} ms; use wait: false for a longer exec`;
    throw new SandplaneError("invalid", message, { field: "timeoutMs" });
  }
  return { command, argv, cwd, env, asRoot: user === "root" || undefined, openStdin, pty, timeoutMs };
}
