import { chmodSync, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Enforcement } from "../../../protocol/api/sandboxes.ts";
import { ARTIFACTS, type GuestBoot, USER, WORKSPACE } from "../../../protocol/guest.ts";
import type { Backend, BackendContext } from "../backend.ts";
import { BUN_FLAGS, GUEST_SCRIPT } from "../runtime.ts";
import type { Slot } from "../slot.ts";
import { endGuest, startGuest } from "./guest-process.ts";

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
    await startGuest([bun, ...BUN_FLAGS, join(folder, GUEST_SCRIPT), JSON.stringify(boot)], this.#tag(slot));
  }

  canResize(): boolean {
    return true;
  }

  setLimits(): void {}

  async destroy(slot: Slot): Promise<void> {
    if (!slot.readNote()) return;
    await endGuest(this.#tag(slot));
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
