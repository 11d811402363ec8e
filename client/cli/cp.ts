import type { Command } from "commander";
import type { SandboxHandle } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { reportError, signalCode } from "./exit.ts";
import { shutdownSignal } from "./shutdown.ts";

export interface Place {
  /** Left out for a path on this host. */
  sandbox?: string;
  path: string;
}

/** As with scp, a colon before any slash marks a remote path. */
export function placeOf(text: string): Place {
  const [, sandbox, path] = /^([^/:]+):(.*)$/s.exec(text) ?? [];
  return sandbox === undefined ? { path: text } : { sandbox, path: path || "." };
}

async function cp(paths: string[], flags: ClientFlags): Promise<void> {
  const sources = paths.map(placeOf);
  const to = sources.pop();
  if (!to || sources.length === 0 || paths.includes("")) throw new Error("give a source and a destination");
  if (sources.some((from) => (from.sandbox === undefined) === (to.sandbox === undefined))) {
    throw new Error("one side must be SANDBOX:PATH and the other local; write a local name that has a colon as ./NAME");
  }
  const plane = connect(flags);
  const { copyIn, copyOut } = await import("./transfer/copy.ts");
  const sandboxes = new Map<string | undefined, SandboxHandle>();
  for (const { sandbox } of [...sources, to]) {
    if (sandbox !== undefined && !sandboxes.has(sandbox)) sandboxes.set(sandbox, await findSandbox(plane, sandbox));
  }
  const signal = shutdownSignal();
  for (const from of sources) {
    const { files } = sandboxes.get(from.sandbox ?? to.sandbox) as SandboxHandle;
    const copy = { files, from: from.path, to: to.path, several: sources.length > 1, signal };
    try {
      await (to.sandbox === undefined ? copyOut : copyIn)(copy);
    } catch (error) {
      if (signal.aborted) process.exit(signalCode(signal.reason));
      process.exitCode = reportError(error);
    }
  }
}

export function registerCp(program: Command): void {
  clientCommand(program, "cp <paths...>", "copy files and folders to or from a sandbox")
    .usage("[options] SOURCE... DESTINATION")
    .action(cp);
}
