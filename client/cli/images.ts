import { existsSync, mkdirSync, statSync } from "node:fs";
import type { Command } from "commander";
import type { Registry } from "../../protocol/api/images.ts";
import { messageOf } from "../../protocol/errors.ts";
import { fullReference } from "../../protocol/images.ts";
import { runnerBases } from "./base.ts";
import { type ClientFlags, clientCommand, connect } from "./connect.ts";
import { type Columns, printItem, printList, showTime } from "./print.ts";
import { shutdownSignal } from "./shutdown.ts";
import { waitingFor } from "./status.ts";
import { secretFromStdin } from "./values.ts";

interface HostFlags {
  base?: string;
  config?: string;
}

interface Offered {
  /** A full reference. A final `*` stands for any rest. */
  image: string;
  default: boolean;
  runnerId: string;
  runnerName: string;
  state: string;
  architecture: string;
}

const OFFERED_COLUMNS: Columns<Offered> = {
  IMAGE: (each) => each.image,
  DEFAULT: (each) => (each.default ? "yes" : ""),
  RUNNER: (each) => each.runnerName,
  STATE: (each) => each.state,
  ARCHITECTURE: (each) => each.architecture,
};

const LOGIN_COLUMNS: Columns<Registry> = {
  HOST: (login) => login.host,
  USERNAME: (login) => login.username,
  UPDATED: (login) => showTime(login.updatedAt),
};

async function basesOf({ base, config }: HostFlags): Promise<string[]> {
  const { loadSettings } = await import("../../runners/daemon/settings.ts");
  return runnerBases(loadSettings({ base }, process.env, config).runner.base);
}

async function importArchive(file: string, name: string, flags: HostFlags): Promise<void> {
  const signal = shutdownSignal();
  const { importedKey, importImage } = await import("../../runners/daemon/images/import.ts");
  const key = importedKey(name);
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw new Error("there is no such regular file");
    for (const base of await basesOf(flags)) {
      mkdirSync(base, { recursive: true, mode: 0o700 });
      await waitingFor("importing", importImage(base, file, key, signal));
    }
  } catch (error) {
    throw new Error(`could not import ${file}: ${messageOf(error)}`);
  }
  await printItem(key, key.reference, {});
}

async function forget(name: string, flags: HostFlags): Promise<void> {
  const { forgetImage } = await import("../../runners/daemon/images/import.ts");
  const bases = await basesOf(flags);
  const found = await Promise.all(
    bases.filter(existsSync).map((base) => forgetImage(base, fullReference(name) ?? name)),
  );
  if (!found.includes(true)) throw new Error(`no image is named ${JSON.stringify(name)} in ${bases.join(" or ")}`);
}

async function listOffered(flags: ClientFlags): Promise<void> {
  const runners = await connect(flags).runners.list().all();
  const offered = runners.flatMap(({ id: runnerId, name: runnerName, state, offers }) => {
    if (!offers) return [];
    const { images, defaultImage, architecture } = offers;
    return images.map((image) => ({
      image,
      default: image === defaultImage,
      runnerId,
      runnerName,
      state,
      architecture,
    }));
  });
  await printList(offered, OFFERED_COLUMNS, flags);
}

async function logIn(host: string, { username, ...flags }: ClientFlags & { username: string }): Promise<void> {
  const plane = connect(flags);
  // A terminal would show it as it is typed.
  const password = await secretFromStdin("the password or token");
  await plane.registries.put(host, { username, password });
}

function hostCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--base <dir>", "the base of `sandplane runner` or `sandplane up` (default: their default ones)")
    .option("--config <file>", "the runner's settings, if they name its base");
}

export function registerImages(program: Command): void {
  const images = program.command("images").description("list and import images, and log in to registries");
  clientCommand(images, "ls", "list the images that runners offer").option("--json", "print JSON").action(listOffered);
  hostCommand(images, "import <file> <name>", "give this host's runner an OCI or `docker save` archive").action(
    importArchive,
  );
  hostCommand(images, "rm <name>", "have this host's runner forget an image; its sandboxes keep it").action(forget);
  clientCommand(images, "login <host>", "store the tenant's login for a registry; the password comes from stdin")
    .requiredOption("-u, --username <name>", "the name at the registry")
    .action(logIn);
  clientCommand(images, "logout <host>", "remove the tenant's login for a registry").action(
    (host: string, flags: ClientFlags) => connect(flags).registries.delete(host),
  );
  clientCommand(images, "logins", "list the tenant's logins, without their passwords")
    .option("--json", "print JSON")
    .action(async (flags: ClientFlags) =>
      printList(await connect(flags).registries.list().all(), LOGIN_COLUMNS, flags),
    );
}
