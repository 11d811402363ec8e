// What the entry must mount for a shape. Under a root daemon, the launcher first maps the owners of some of it.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { SandplaneError } from "../../../protocol/errors.ts";
import { MOUNTS, WORKSPACE } from "../../../protocol/guest.ts";
import {
  type HostTree,
  LAUNCH_FDS,
  LAYER,
  LAYER_IN_GUEST,
  type MappedTree,
  type Source,
  type Step,
  type Tree,
} from "../../../protocol/launcher.ts";
import { isWithin } from "../../../protocol/paths.ts";
import type { CheckedMount, Shape } from "../backend.ts";
import { imageIds, mountIds } from "./ids.ts";
import type { Reach } from "./jail.ts";
import { bindsOf, type Layout } from "./layout.ts";

const [SETUID, SETGID] = [0o4000, 0o2000];
const DEVICES = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);

const fresh = (type: string, options: Record<string, string> = {}): Source => ({ kind: "new", type, options });
const emptyFolder = (target: string): Step => ({ target, source: fresh("tmpfs", { mode: "755" }), readOnly: "later" });

const KERNEL_STEPS: Step[] = [
  { target: "/proc", source: fresh("proc") },
  emptyFolder("/dev"),
  ...DEVICES.map((path): Step => ({ target: path, source: { kind: "bind", path }, allow: "devices" })),
  { target: "/dev/pts", source: fresh("devpts", { ptmxmode: "0666", mode: "620" }), allow: "devices" },
  { target: "/dev/shm", source: fresh("tmpfs", { mode: "1777" }) },
];

/** Where the changes to the root, or to one of the system image's shared folders, are kept. */
export const layerOf = (files: string, part: "upper" | "work", target: string): string =>
  join(files, LAYER, part, target.slice(1) || "root");

export class Plan {
  readonly trees: MappedTree[] = [];
  forbiddenModes = 0;
  readonly #owner: number | undefined;
  readonly #files: string;
  readonly #steps: Step[];

  /** `publicOnly` may be off only where nothing will run. */
  constructor(layout: Layout, shape: Shape, owner: number | undefined, publicOnly: boolean) {
    const { image, mounts, readOnlyRoot, readOnlyWorkspace, allowRoot } = shape;
    this.#owner = owner;
    this.#files = layout.files;
    // Setuid programs need their owners mapped, which a read-only root gets from an overlay too.
    const part = (lower: string, target: string): Step => {
      if (readOnlyRoot && !allowRoot) return { target, source: { kind: "bind", path: lower }, readOnly: true };
      const [upper, work] = [layerOf(layout.files, "upper", target), layerOf(layout.files, "work", target)];
      const overlay: Tree = { kind: "overlay", lower, upper, work, publicOnly: publicOnly && target !== "/" };
      const source = owner === undefined ? overlay : this.#hand({ ...overlay, ids: imageIds(owner, allowRoot) });
      return { target, source, readOnly: readOnlyRoot, allow: allowRoot ? "setuid" : undefined };
    };
    const binds = bindsOf(layout, readOnlyWorkspace).filter(
      (bind) => !mounts.some(({ target }) => target === bind.target),
    );
    const changes: Step = {
      target: LAYER_IN_GUEST,
      source: { kind: "bind", path: join(layout.files, LAYER, "upper") },
      readOnly: true,
    };
    this.#steps = [
      part(layout.root, "/"),
      ...image.shared.map((folder) => part(folder, folder)),
      ...KERNEL_STEPS,
      ...(readOnlyRoot || layout.files !== layout.slot ? [] : [changes]),
      ...binds.map(
        ({ path, target, readOnly }): Step => ({
          target,
          source: { kind: "bind", path },
          readOnly: readOnly && (target === WORKSPACE ? "later" : true),
        }),
      ),
      ...(readOnlyRoot && mounts.some(({ target }) => isWithin(MOUNTS, target)) ? [emptyFolder(MOUNTS)] : []),
      ...mounts.map((mount) => ({
        target: mount.target,
        source: this.#host(mount, allowRoot),
        readOnly: mount.mode === "ro",
      })),
    ];
  }

  /** With the paths that the entry will see. Every jail shows it `/dev`. */
  steps(reach: Reach): Step[] {
    // These may not exist yet, and an overlay needs two of them on one mount.
    const place = (path: string): string =>
      isWithin(this.#files, path) ? reach(this.#files) + path.slice(this.#files.length) : reach(path);
    const reached = (source: Source): Source => {
      if (source.kind === "host" || source.kind === "bind") return { ...source, path: place(source.path) };
      if (source.kind !== "overlay") return source;
      return { ...source, lower: place(source.lower), upper: place(source.upper), work: place(source.work) };
    };
    return this.#steps.map((step) => (KERNEL_STEPS.includes(step) ? step : { ...step, source: reached(step.source) }));
  }

  #hand(tree: MappedTree): Source {
    return { kind: "handed", fd: LAUNCH_FDS.firstTree + this.trees.push(tree) - 1 };
  }

  #host({ path, mode, device, inode }: CheckedMount, allowRoot: boolean): Source {
    const writable = mode === "rw";
    const tree: HostTree = { kind: "host", path, name: path, device: `${device}`, inode: `${inode}`, writable };
    if (this.#owner === undefined) return tree;
    const stats = lstatSync(path);
    const rootly = writable ? (stats.uid === 0 ? SETUID : 0) | (stats.gid === 0 ? SETGID : 0) : 0;
    if (rootly && allowRoot) {
      const why =
        "belongs to the host's root user or group, so a sandbox that allows root could leave a setuid program there";
      throw new SandplaneError("forbidden", `${path} ${why}: give it another owner and group, or mount it ro`);
    }
    this.forbiddenModes |= rootly;
    return this.#hand({ ...tree, ids: mountIds(this.#owner, stats) });
  }
}
