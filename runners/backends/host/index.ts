import { spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Enforcement } from "../../../protocol/api/sandboxes.ts";
import { ARTIFACTS, GUEST_READY, type GuestBoot, SLOT_VARIABLE, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { descendantsOf } from "../../linux/descendants.ts";
import type { Backend, BackendContext } from "../backend.ts";
import { findByArgument, findByVariable, identify, killAndWait } from "../processes.ts";
import { BUN_FLAGS, GUEST_SCRIPT } from "../runtime.ts";
import type { Slot } from "../slot.ts";

/** The slot's usual folders are links into one that is laid out as a sandbox is, which file calls cannot leave. */
const FOLDERS = { workspace: WORKSPACE, home: USER.home, tmp: "/tmp", artifacts: ARTIFACTS };

function createFolders(slot: Slot, root: string): void {
  mkdirSync(slot.socketFolder, { recursive: true, mode: 0o700 });
  for (const [name, path] of Object.entries(FOLDERS)) {
    mkdirSync(join(root, path), { recursive: true });
    symlinkSync(join("root", path), join(slot.path, name));
  }
  for (const path of [join(root, "home"), root]) chmodSync(path, 0o555);
}

function stop(pid: number): void {
  try {
    process.kill(pid, "SIGSTOP");
  } catch {
    // It ended since it was looked up.
  }
}

/** No isolation at all: execs are processes of the daemon's user. */
class Host implements Backend {
  readonly isolation = "host";
  readonly enforcement: Enforcement = { cpus: "watchdog", memoryMb: "watchdog", pids: "watchdog", diskMb: "watchdog" };
  readonly features = [];
  readonly shortfalls = ["the host backend isolates nothing: a command can do all that the runner's user can"];
  readonly #context: BackendContext;

  constructor(context: BackendContext) {
    this.#context = context;
  }

  async launch(slot: Slot): Promise<void> {
    const { bun, folder } = this.#context.runtime;
    const root = join(slot.path, "root");
    if (!existsSync(slot.path)) createFolders(slot, root);
    rmSync(slot.socket, { force: true });
    const boot: GuestBoot = {
      mode: "host",
      cgroups: null,
      measureDisk: true,
      folders: { root, socket: slot.socketFolder },
    };
    slot.writeNote({});
    const guest = spawn(bun, [...BUN_FLAGS, join(folder, GUEST_SCRIPT), JSON.stringify(boot), this.#tag(slot)], {
      cwd: "/",
      env: { [SLOT_VARIABLE]: this.#tag(slot) },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    let said = "";
    await new Promise<void>((resolve, reject) => {
      for (const stream of [guest.stdout, guest.stderr]) {
        stream.on("data", (text) => {
          said += text;
          if (said.endsWith(GUEST_READY)) resolve();
        });
      }
      guest
        .on("error", reject)
        .on("close", (code) => reject(new Error(said.trim() || `the guest exited with ${code}`)));
    });
    guest.unref();
  }

  canResize(): boolean {
    return true;
  }

  setLimits(): void {}

  /** The guest adopts every orphan, so it goes last. If it has been killed, its variable still marks most of them. */
  async destroy(slot: Slot): Promise<void> {
    if (!slot.readNote()) return;
    const guests = findByArgument(this.#tag(slot));
    // Stopped first, so that it starts nothing more, and reports no end for an exec that the daemon is ending.
    for (const { pid } of guests) stop(pid);
    for (;;) {
      const adopted = guests.flatMap(({ pid }) => descendantsOf(pid)).flatMap((pid) => identify(pid) ?? []);
      const left = [...adopted, ...findByVariable(`${SLOT_VARIABLE}=${this.#tag(slot)}`)];
      const others = left.filter(({ pid }) => !guests.some((guest) => guest.pid === pid));
      if (others.length === 0) break;
      await Promise.all(others.map(killAndWait));
    }
    await Promise.all(guests.map(killAndWait));
    slot.clearNote();
  }

  async isEmpty(slot: Slot): Promise<boolean> {
    return slot.empty;
  }

  #tag(slot: Slot): string {
    return slot.tag(this.#context.runnerId);
  }
}

export async function openHost(context: BackendContext): Promise<Backend> {
  return new Host(context);
}
