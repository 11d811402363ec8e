import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { removeCgroups, thawCgroups } from "../../runners/backends/cgroups.ts";
import { findByArgument, identify, killAndWait } from "../../runners/backends/processes.ts";
import { Slot, slotsFolder } from "../../runners/backends/slot.ts";
import { descendantsOf } from "../../runners/linux/descendants.ts";
import { removeContainers } from "./containers.ts";

export const PACKAGE = join(import.meta.dirname, "../..");
export const IS_ROOT = process.getuid?.() === 0;
/** A uid that owns nothing on the host. */
export const ORDINARY_UID = 54_321;

export interface RunnerOptions {
  /** When the tests run as root, drops to an ordinary user. */
  ordinary?: boolean;
  /** Where it dials, such as a proxy in front of the plane. */
  url?: string;
  env?: Record<string, string>;
  /** More fields for `POST /v1/runners`. */
  register?: object;
  /** A command that the daemon is started through. */
  wrapper?: string[];
  /** The base's path within the runner's folder. */
  base?: string;
}

export function removeFolder(path: string) {
  execFileSync("sh", ["-c", 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0" && rm -rf "$0"; }', path]);
}

/** The checkout and Node may be in root's private folders, so they are bound where the user can reach them. */
function asOrdinaryUser(folder: string) {
  const prefix = dirname(dirname(realpathSync(process.execPath)));
  const [code, node] = [join(folder, "package"), join(folder, "node")];
  for (const path of [code, node]) mkdirSync(path, { recursive: true });
  const drop = `setpriv --reuid ${ORDINARY_UID} --regid ${ORDINARY_UID} --clear-groups`;
  const script = `mount --bind "$0" "$1" && mount --bind "$2" "$3" && shift 3 && exec ${drop} "$@"`;
  const program = join(node, relative(prefix, realpathSync(process.execPath)));
  return [
    "unshare",
    "--mount",
    "sh",
    "-c",
    script,
    PACKAGE,
    code,
    prefix,
    node,
    program,
    join(code, "bin/sandplane.js"),
  ];
}

/** A real daemon, started by the real command. */
export class TestRunner {
  readonly id: string;
  readonly base: string;
  /** All that its daemons have written. */
  log = "";
  process: ChildProcess | undefined;
  readonly #folder: string;
  readonly #options: RunnerOptions;

  constructor(id: string, folder: string, options: RunnerOptions) {
    this.id = id;
    this.base = join(folder, options.base ?? "base");
    this.#folder = folder;
    this.#options = options;
    mkdirSync(this.base, { recursive: true });
    if (options.ordinary && IS_ROOT) chownSync(this.base, ORDINARY_UID, ORDINARY_UID);
  }

  /** Resolves once it is online, and fails with its log if it exits first. */
  async start(joinToken = "") {
    const { ordinary, url = "", env, wrapper = [] } = this.#options;
    const command =
      ordinary && IS_ROOT ? asOrdinaryUser(this.#folder) : [process.execPath, join(PACKAGE, "bin/sandplane.js")];
    const [program = "", ...args] = [...wrapper, ...command, "runner", "--url", url, "--base", this.base];
    const child = spawn(program, args, {
      cwd: "/",
      env: {
        PATH: process.env.PATH,
        // Some builds of Node read an OpenSSL file from where they were installed, which the user may not reach.
        OPENSSL_CONF: "/dev/null",
        SANDPLANE_TOKEN: joinToken,
        SANDPLANE__POOL__SIZE: "1",
        ...env,
      },
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.process = child;
    const from = this.log.length;
    await new Promise((resolve, reject) => {
      child.stderr.on("data", (text) => {
        this.log += text;
        if (this.log.includes('"msg":"online"', from)) resolve(null);
      });
      child.on("close", (code) => reject(new Error(`the runner exited with ${code}: ${this.log.slice(from)}`)));
    });
  }

  /** Ends the daemon alone. Its guests run on. */
  async kill(signal: NodeJS.Signals = "SIGKILL") {
    const child = this.process;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    const exited = once(child, "exit");
    child.kill(signal);
    await exited;
  }

  get slots() {
    return existsSync(slotsFolder(this.base)) ? Slot.all(this.base) : [];
  }

  /** A slot's guest and its bubblewrap parent carry the runner's and the slot's ids as an argument. */
  processesOf(slot: Slot) {
    return findByArgument(slot.tag(this.id));
  }

  /** Ends the daemon and every guest at once, as a host's restart does. */
  async destroy() {
    await this.kill();
    const socket = this.#options.env?.SANDPLANE__ENGINE__SOCKET;
    if (socket) await removeContainers(socket, this.id);
    for (const slot of this.slots) {
      const cgroups = slot.readNote<{ cgroups: string[] }>()?.cgroups ?? [];
      thawCgroups(cgroups);
      const guests = this.processesOf(slot);
      // On the host backend, no namespace ends the others with their guest.
      const others = guests.flatMap(({ pid }) => descendantsOf(pid)).flatMap((pid) => identify(pid) ?? []);
      for (const each of [...guests, ...others]) await killAndWait(each);
      await removeCgroups(cgroups);
    }
  }
}
