import { chmodSync, existsSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Enforcement, Isolation, SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import { withDeadline } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { BackendFeature } from "../../../protocol/features.ts";
import { GUEST_SOCKET, type GuestBoot } from "../../../protocol/guest.ts";
import { newId } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { isWithin } from "../../../protocol/paths.ts";
import { imagesFolder } from "../../daemon/images/index.ts";
import type { Backend, BackendContext, Shape } from "../backend.ts";
import { type CgroupRoots, claimCgroups } from "../cgroup-roots.ts";
import { removeCgroups, SandboxCgroups, thawCgroups } from "../cgroups.ts";
import { diskOf, probeDisks, releaseDisk } from "../disks.ts";
import { identify, killAndWait, killByArgument, type ProcessId } from "../processes.ts";
import { Slot, slotsFolder } from "../slot.ts";
import { tryFeatures } from "./features.ts";
import { checkRoot, prepareSlot } from "./ids.ts";
import { explain, findProgram, type Jail } from "./jail.ts";
import { openUsrLocal } from "./local.ts";
import { startOf } from "./start.ts";

interface Note {
  cgroups: string[];
  /** Absent while the launch is under way. */
  processes?: ProcessId[];
}

/** Ends the id of a slot that only tries a feature, and in which nothing runs. */
const TRIAL = "-trial";

/** The backends that isolate with the kernel's namespaces. They differ only in the program that makes those. */
export class Namespaces implements Backend {
  readonly isolation: Isolation;
  readonly features: BackendFeature[] = [];
  readonly shortfalls: string[] = [];
  readonly #jail: Jail;
  readonly #context: BackendContext;
  readonly #cgroups: CgroupRoots | undefined;
  #hasDisks = false;
  #staged = { program: "", bun: "", folder: "", images: "", slots: "" };

  private constructor(jail: Jail, context: BackendContext) {
    this.isolation = jail.isolation;
    this.#jail = jail;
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
    return { cpus: by, memoryMb: by, pids: by, diskMb: this.#hasDisks ? "kernel" : "watchdog" };
  }

  static async open(jail: Jail, context: BackendContext): Promise<Namespaces> {
    const program = findProgram(jail.program, jail.install);
    checkRoot();
    const backend = new Namespaces(jail, context);
    await backend.#prepare(program);
    return backend;
  }

  /** Sandboxes' uids pass through the folders above it, by way of the launcher's own mount. */
  async prepareImage({ image: { root } }: Pick<Shape, "image">): Promise<void> {
    for (let path = dirname(root); isWithin(imagesFolder(this.#context.base), path); path = dirname(path)) {
      const { mode } = statSync(path);
      if ((mode & 0o001) === 0) chmodSync(path, mode | 0o001);
    }
  }

  async launch(slot: Slot, shape: Shape): Promise<void> {
    const { base, launcher, runtime } = this.#context;
    const { limits, image, allowRoot } = shape;
    // A slot stays as it was made, whatever this runner could do now.
    const createMb = this.#hasDisks && !existsSync(slot.path) ? limits.diskMb : undefined;
    const onDisk = createMb !== undefined || existsSync(slot.diskFile);
    const ids = prepareSlot(slot, onDisk);
    const trial = slot.id.endsWith(TRIAL);
    if (ids.owner === undefined && !shape.readOnlyRoot && image.shared.length > 0 && !trial) openUsrLocal(slot.path);
    const cgroups = this.#cgroupsOf(slot);
    const note: Note = { cgroups: cgroups?.folders ?? [] };
    slot.writeNote(note);
    rmSync(join(slot.socketFolder, GUEST_SOCKET), { force: true });
    cgroups?.create(ids.owner);
    const { program, bun, folder, images, slots } = this.#staged;
    const staged = join(slots, slot.id);
    const disk = onDisk ? diskOf(slot, staged, createMb) : undefined;
    const layout = {
      root: join(images, relative(imagesFolder(base), image.root)),
      runtime: { ...runtime, bun, folder },
      slot: staged,
      files: disk?.mountPoint ?? staged,
      cgroups: cgroups?.mounts ?? [],
    };
    const mounts = shape.mounts.map(({ target }) => target);
    const boot: GuestBoot = {
      mode: "namespaces",
      cgroups: this.#cgroups?.version ?? null,
      measureDisk: !disk,
      allowRoot,
      mounts,
    };
    const start = startOf({ jail: this.#jail, program, ids, layout, shape, boot, tag: this.#tag(slot), trial });
    const { pid, parentPid } = await launcher
      .call("launch", { ...start, cgroup: cgroups?.entry, disk })
      .catch((error: Error) => Promise.reject(explain(error, this.#jail.program)));
    slot.writeNote({ ...note, processes: [pid, parentPid].flatMap((each) => identify(each) ?? []) });
    await cgroups?.settle([pid, parentPid]);
    cgroups?.setLimits(limits, true);
  }

  canResize(from: SandboxLimits, to: SandboxLimits): boolean {
    return !this.#hasDisks || from.diskMb === to.diskMb;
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
    for (const each of note.processes ?? []) await killAndWait(each);
    if (!note.processes) await killByArgument(this.#tag(slot));
    await removeCgroups(note.cgroups);
    slot.clearNote();
  }

  async isEmpty(slot: Slot): Promise<boolean> {
    if (slot.id.endsWith(TRIAL)) return true;
    if (!existsSync(slot.diskFile)) return slot.empty;
    try {
      return (await this.#context.launcher.call("inspect", diskOf(slot, join(this.#staged.slots, slot.id)))).empty;
    } catch {
      // What cannot be read may still be somebody's.
      return false;
    }
  }

  async #prepare(found: string): Promise<void> {
    const { base, launcher, runtime, systemImage } = this.#context;
    const paths = [found, runtime.bun, runtime.folder, imagesFolder(base), slotsFolder(base)];
    const [program = "", bun = "", folder = "", images = "", slots = ""] = await launcher.stage(paths);
    // Security modules grant such a program its rights by path, so a system's own copy runs from where it is.
    this.#staged = { program: found.startsWith("/usr/") ? found : program, bun, folder, images, slots };
    const withoutDisks = await probeDisks(launcher, join(base, newId("sl")));
    this.#hasDisks = withoutDisks === undefined;
    if (withoutDisks) this.shortfalls.push(`no disks, so a watchdog keeps limits.diskMb: ${withoutDisks}`);
    const groups: BackendFeature[][] = [["writableRoot", "readOnlyWorkspace", "mounts"]];
    if (process.getuid?.() === 0) groups.push(["root"]);
    else this.shortfalls.push("no root: only a daemon that is root has user ids to give its sandboxes");
    await this.prepareImage({ image: systemImage });
    const { features, shortfalls } = await tryFeatures(groups, this.#context, (shape) => this.#try(shape));
    this.features.push(...features);
    this.shortfalls.push(...shortfalls);
  }

  async #try(shape: Shape): Promise<void> {
    const slot = new Slot(this.#context.base, newId("sl") + TRIAL);
    try {
      await withDeadline(this.launch(slot, shape), LIMITS.startMs, () => new Error("the guest did not start"));
    } finally {
      await this.destroy(slot);
      await this.#context.launcher.call("remove", { path: slot.path });
    }
  }

  #tag(slot: Slot): string {
    return slot.tag(this.#context.runnerId);
  }

  #cgroupsOf(slot: Slot): SandboxCgroups | undefined {
    return this.#cgroups && new SandboxCgroups(this.#cgroups, this.#tag(slot));
  }
}
