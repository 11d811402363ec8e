import type { Command } from "commander";
import type { FileInfo, Files } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { type Columns, printJson, printList, showTime, visible, warn, write } from "./print.ts";
import { amount } from "./values.ts";

const FILE_COLUMNS: Columns<FileInfo> = {
  TYPE: (file) => file.type,
  MODE: (file) => file.mode.toString(8).padStart(3, "0"),
  SIZE: (file) => file.size,
  MODIFIED: (file) => showTime(file.modifiedAt),
  NAME: (file) => (file.target === undefined ? file.name : `${file.name} -> ${file.target}`),
};

interface FileFlags extends ClientFlags {
  recursive?: boolean;
  clobber?: boolean;
  offset?: number;
  length?: number;
}

async function filesOf(sandbox: string, flags: ClientFlags): Promise<Files> {
  return (await findSandbox(connect(flags), sandbox)).files;
}

async function stat(sandbox: string, path: string, flags: FileFlags): Promise<void> {
  const file = await (await filesOf(sandbox, flags)).stat(path);
  await (flags.json ? printJson(file) : printList([file], FILE_COLUMNS, flags));
}

async function cat(sandbox: string, path: string, flags: FileFlags): Promise<void> {
  const { offset, length } = flags;
  const stream = (await filesOf(sandbox, flags)).readStream(path, { offset, length });
  for await (const bytes of stream) await write("stdout", bytes);
}

async function watch(sandbox: string, path: string | undefined, flags: FileFlags): Promise<void> {
  const changes = await (await filesOf(sandbox, flags)).watch(path, { recursive: flags.recursive });
  warn("watching");
  for await (const change of changes) {
    await write("stdout", `${visible(flags.json ? JSON.stringify(change) : `${change.type} ${change.path}`)}\n`);
  }
}

export function registerFiles(program: Command): void {
  const group = program.command("files").description("work on a sandbox's files; a relative path is under /workspace");
  clientCommand(group, "ls <sandbox> [path]", "list a folder")
    .option("--json", "print JSON")
    .action(async (sandbox: string, path: string | undefined, flags: FileFlags) => {
      await printList(await (await filesOf(sandbox, flags)).list(path).all(), FILE_COLUMNS, flags);
    });
  clientCommand(group, "stat <sandbox> <path>", "describe a file, folder or symlink")
    .option("--json", "print JSON")
    .action(stat);
  clientCommand(group, "cat <sandbox> <path>", "print a file")
    .option("--offset <bytes>", "start at this byte", amount)
    .option("--length <bytes>", "print at most this many", amount)
    .action(cat);
  clientCommand(group, "mkdir <sandbox> <paths...>", "make folders, and the folders above them").action(
    async (sandbox: string, paths: string[], flags: FileFlags) => {
      const files = await filesOf(sandbox, flags);
      for (const path of paths) await files.mkdir(path);
    },
  );
  clientCommand(group, "mv <sandbox> <from> <to>", "give a file or folder another path")
    .option("-n, --no-clobber", "fail if something is there")
    .action(async (sandbox: string, from: string, to: string, flags: FileFlags) => {
      await (await filesOf(sandbox, flags)).move(from, to, { overwrite: flags.clobber });
    });
  clientCommand(group, "rm <sandbox> <paths...>", "remove files or empty folders")
    .option("-r, --recursive", "remove folders with all that they hold")
    .action(async (sandbox: string, paths: string[], flags: FileFlags) => {
      const files = await filesOf(sandbox, flags);
      for (const path of paths) await files.remove(path, { recursive: flags.recursive });
    });
  clientCommand(group, "watch <sandbox> [path]", "print a folder's changes as they happen")
    .option("-r, --recursive", "also the folders beneath it")
    .option("--json", "print one JSON object a line")
    .action(watch);
}
