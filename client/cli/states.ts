import type { Command } from "commander";
import type { Snapshot } from "../sdk/index.ts";
import { type ClientFlags, clientCommand, connect, findSandbox } from "./connect.ts";
import { eachOf } from "./exit.ts";
import { type LifeFlags, lifeOptions, limitsOf, type SandboxFlags, withLifeFlags, withLimitFlags } from "./flags.ts";
import { type Columns, printItem, printList, showTime } from "./print.ts";
import { waitingFor } from "./status.ts";

const SNAPSHOT_COLUMNS: Columns<Snapshot> = {
  ID: (snapshot) => snapshot.id,
  NAME: (snapshot) => snapshot.name,
  SANDBOX: (snapshot) => snapshot.sandboxId,
  BYTES: (snapshot) => snapshot.bytes,
  CREATED: (snapshot) => showTime(snapshot.createdAt),
};

function registerSnapshots(snapshots: Command): void {
  clientCommand(snapshots, "create <sandbox>", "store a sandbox's files and print the snapshot's id")
    .option("--name <name>", "a note of what it holds")
    .option("--json", "print the whole snapshot")
    .action(async (target: string, flags: ClientFlags & { name?: string }) => {
      const sandbox = await findSandbox(connect(flags), target);
      const snapshot = await waitingFor("storing the snapshot", sandbox.snapshot({ name: flags.name }));
      await printItem(snapshot, snapshot.id, flags);
    });
  clientCommand(snapshots, "ls", "list snapshots")
    .option("--json", "print JSON")
    .action(async (flags: ClientFlags) => {
      await printList(await connect(flags).snapshots.list().all(), SNAPSHOT_COLUMNS, flags);
    });
  clientCommand(snapshots, "rm <ids...>", "delete snapshots").action((ids: string[], flags: ClientFlags) => {
    const plane = connect(flags);
    return eachOf(ids, (id) => plane.snapshots.delete(id));
  });
}

async function fork(target: string, flags: ClientFlags & LifeFlags & SandboxFlags): Promise<void> {
  const source = await findSandbox(connect(flags), target);
  const request = { ...lifeOptions(flags), labels: flags.label, limits: limitsOf(flags) };
  const sandbox = await waitingFor("forking", source.fork(request));
  await printItem(sandbox, sandbox.id, flags);
}

const CHANGES = {
  pause: "freeze sandboxes' processes",
  resume: "continue paused sandboxes, or start stopped ones",
  stop: "end sandboxes' processes and keep their files",
} as const;

export function registerStates(program: Command): void {
  for (const change of ["pause", "resume", "stop"] as const) {
    clientCommand(program, `${change} <sandboxes...>`, CHANGES[change]).action(
      (targets: string[], flags: ClientFlags) => {
        const plane = connect(flags);
        return eachOf(targets, async (target) =>
          waitingFor(`waiting to ${change}`, (await findSandbox(plane, target))[change]()),
        );
      },
    );
  }
  const forking = clientCommand(program, "fork <sandbox>", "copy a sandbox's files into a new one, and print its id");
  withLimitFlags(withLifeFlags(forking)).action(fork);
  registerSnapshots(program.command("snapshots").description("create, list and delete snapshots"));
}
