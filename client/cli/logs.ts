import type { Command } from "commander";
import { type ExecHandle, hasCode, type StreamName } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { reportEnd } from "./exit.ts";
import { copyOutput, warnDropped } from "./foreground.ts";
import { printJson, write } from "./print.ts";

async function copySoFar(exec: ExecHandle, name: StreamName, start = 0): Promise<void> {
  let offset = start;
  try {
    for await (const bytes of exec[name]({ offset, follow: false })) {
      await write(name, bytes);
      offset += bytes.length;
    }
  } catch (error) {
    const first = (hasCode(error, "output_dropped") && error.details.firstOffset) || 0;
    if (first <= offset) throw error;
    warnDropped(name, offset, first - offset);
    await copySoFar(exec, name, first);
  }
}

async function logs(target: string, id: string | undefined, flags: ClientFlags & { follow?: boolean }): Promise<void> {
  const sandbox = await findSandbox(connect(flags), target);
  const execId = id ?? (await sandbox.execs.list({ pageSize: 1 }).first())?.id;
  if (execId === undefined) throw new Error(`sandbox ${sandbox.id} has run nothing yet`);
  const exec = sandbox.execs.handle(execId);
  if (flags.json) return printJson(await (flags.follow ? exec.wait() : exec.get()));
  if (flags.follow) {
    process.exitCode = reportEnd(await copyOutput(exec));
    return;
  }
  await copySoFar(exec, "stdout");
  await copySoFar(exec, "stderr");
}

export function registerLogs(program: Command): void {
  clientCommand(program, "logs <sandbox> [exec]", "print an exec's output; the latest exec's by default")
    .option("-f, --follow", "go on until the exec ends, and exit with its code")
    .option("--json", "print the exec, with its end and the head and tail of its output")
    .action(logs);
}
