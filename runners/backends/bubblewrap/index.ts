import { existsSync, realpathSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Enforcement, SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { GUEST_SOCKET } from "../../../protocol/guest.ts";
import { newId } from "../../../protocol/ids.ts";
import type { Backend, BackendContext, Shape } from "../backend.ts";
import { type CgroupRoots, claimCgroups } from "../cgroup-roots.ts";
import { removeCgroups, SandboxCgroups, thawCgroups } from "../cgroups.ts";
import { diskOf, probeDisks, releaseDisk } from "../disks.ts";
import { findByArgument, identify, killAndWait, type ProcessId } from "../processes.ts";
import { guestCommand } from "../runtime.ts";
import { type Slot, slotsFolder } from "../slot.ts";
import { bubblewrapArguments } from "./arguments.ts";
import { checkRoot, prepareSlot } from "./ids.ts";

interface Note {
  cgroups: string[];
  /** Absent while the launch is under way. */
  processes?: ProcessId[];
}

const NAMESPACE_ADVICE =
  "This host forbids user namespaces. Set the sysctls user.max_user_namespaces above 0, " +
  "kernel.unprivileged_userns_clone=1 and kernel.apparmor_restrict_unprivileged_userns=0, where they exist. " +
  "In a container, add --security-opt seccomp=unconfined --security-opt systempaths=unconfined.";

function findProgram(): string {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "bwrap"));
  const found = candidates.find((path) => path.startsWith("/") && existsSync(path));
  if (!found) throw new Error("bubblewrap is not installed: install your system's bubblewrap package (Linux only)");
  return realpathSync(found);
}

export class Bubblewrap implements Backend {
  readonly isolation = "bubblewrap";
  readonly features = [];
  readonly shortfalls: string[] = [];
  withoutDisks: string | undefined;
  readonly #context: BackendContext;
  readonly #cgroups: CgroupRoots | undefined;
  #staged = { bwrap: "", bun: "", runtime: "", root: "", slots: "" };

  private constructor(context: BackendContext) {
    this.#context = context;
    try {
      if (!context.settings.runner.cgroups) throw new Error("runner.cgroups is off");
      this.#cgroups = claimCgroups();
    } catch (error) {
      this.shortfalls.push(`no cgroups, so a watchdog keeps the limits: ${messageOf(error)}`);
    }
  }

  get enforcement(): Enforcement {
    const by = this.#cgroups ? "kernel" : "watchdog";
    return { cpus: by, memoryMb: by, pids: by, diskMb: this.withoutDisks === undefined ? "kernel" : "watchdog" };
  }

  static async open(context: BackendContext): Promise<Bubblewrap> {
    const program = findProgram();
    checkRoot();
    const exposed = context.systemImage.shared.find((folder) => `${context.base}/`.startsWith(`${folder}/`));
    if (exposed) throw new Error(`runner.base cannot be under ${exposed}, which every sandbox can read`);
    const backend = new Bubblewrap(context);
    await backend.#prepare(program);
    return backend;
  }

  async launch(slot: Slot, { limits, image }: Shape): Promise<void> {
    // A slot stays as it was made, whatever this runner could do now.
    const createMb = this.withoutDisks === undefined && !existsSync(slot.path) ? limits.diskMb : undefined;
    const onDisk = createMb !== undefined || existsSync(slot.diskFile);
    const ids = prepareSlot(slot, onDisk);
    const cgroups = this.#cgroupsOf(slot);
    const note: Note = { cgroups: cgroups?.folders ?? [] };
    slot.writeNote(note);
    rmSync(join(slot.socketFolder, GUEST_SOCKET), { force: true });
    cgroups?.create(ids.owner);
    const { bwrap, bun, runtime, root, slots } = this.#staged;
    const staged = join(slots, slot.id);
    const disk = onDisk ? diskOf(slot, staged, createMb) : undefined;
    const files = disk?.mountPoint ?? staged;
    const layout = { root, bun, runtime, shared: image.shared, slot: staged, files, cgroups: cgroups?.mounts ?? [] };
    const boot = { mode: "namespaces" as const, cgroups: this.#cgroups?.version ?? null, measureDisk: !disk };
    const argv = [
      bwrap,
      ...bubblewrapArguments(layout, guestCommand(this.#context.runtime, image, boot, this.#tag(slot))),
    ];
    const { pid, parentPid } = await this.#context.launcher
      .call("launch", { argv, ...ids, cgroup: cgroups?.entry, disk })
      .catch((error: Error) => {
        const forbidden = /namespace|uid.map|RTM_NEWADDR|mount proc/i.test(error.message);
        throw forbidden ? new Error(`${error.message}\n${NAMESPACE_ADVICE}`) : error;
      });
    slot.writeNote({ ...note, processes: [pid, parentPid].flatMap((each) => identify(each) ?? []) });
    await cgroups?.settle([pid, parentPid]);
    cgroups?.setLimits(limits, true);
  }

  setLimits(slot: Slot, limits: SandboxLimits): void {
    this.#cgroupsOf(slot)?.setLimits(limits, false);
  }

  async destroy(slot: Slot): Promise<void> {
    await releaseDisk(slot);
    const note = slot.readNote<Note>();
    if (!note) return;
    thawCgroups(note.cgroups);
    // The guest comes first: when pid 1 ends, the kernel ends everything in its namespace.
    for (const each of note.processes ?? findByArgument(this.#tag(slot))) await killAndWait(each);
    await removeCgroups(note.cgroups);
    slot.clearNote();
  }

  async isEmpty(slot: Slot): Promise<boolean> {
    if (!existsSync(slot.diskFile)) return slot.empty;
    try {
      return (await this.#context.launcher.call("inspect", diskOf(slot, join(this.#staged.slots, slot.id)))).empty;
    } catch {
      // What cannot be read may still be somebody's.
      return false;
    }
  }

  async #prepare(program: string): Promise<void> {
    const { base, launcher, runtime, systemImage } = this.#context;
    const paths = [program, runtime.bun, runtime.folder, systemImage.root, slotsFolder(base)];
    const [bwrap = "", bun = "", folder = "", root = "", slots = ""] = await launcher.stage(paths);
    // Security modules grant bubblewrap its rights by path, so a system's own copy runs from where it is.
    this.#staged = { bwrap: program.startsWith("/usr/") ? program : bwrap, bun, runtime: folder, root, slots };
    this.withoutDisks = await probeDisks(launcher, join(base, newId("sl")));
    if (this.withoutDisks) this.shortfalls.push(`no disks, so a watchdog keeps limits.diskMb: ${this.withoutDisks}`);
  }

  #tag(slot: Slot): string {
    return slot.tag(this.#context.runnerId);
  }

  #cgroupsOf(slot: Slot): SandboxCgroups | undefined {
    return this.#cgroups && new SandboxCgroups(this.#cgroups, this.#tag(slot));
  }
}

export const openBubblewrap = Bubblewrap.open;
