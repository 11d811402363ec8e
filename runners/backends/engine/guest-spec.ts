import { join } from "node:path";
import { GUEST_PATHS, type GuestBoot } from "../../../protocol/guest.ts";
import type { BackendContext, Shape } from "../backend.ts";
import { guestCommand } from "../runtime.ts";
import type { Slot } from "../slot.ts";
import type { Engine } from "./connect.ts";
import type { Bind, ContainerSpec } from "./containers.ts";
import { bindsOf } from "./folders.ts";
import { type EngineImages, ownerFor, PRELOAD } from "./images.ts";
import { resourcesOf, tmpMb } from "./limits.ts";
import type { Survey } from "./survey.ts";

/** The guest keeps five, to run execs as another user. With the last it empties their bounding set. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "KILL", "SETGID", "SETUID", "SETPCAP"];
/** The last lets the guest install its filter without no-new-privileges, and is dropped before any exec. */
const FOR_ROOT = ["FOWNER", "FSETID", "NET_BIND_SERVICE", "SYS_CHROOT", "SETFCAP", "SYS_ADMIN"];

/**
 * The workload shares the container's limit on processes, and the runtime aborts if it cannot start a thread. So it
 * gets no helper threads that come and go.
 */
const GUEST_ENV = [
  "BUN_JSC_useConcurrentJIT=0",
  "BUN_JSC_useConcurrentGC=0",
  "BUN_JSC_numberOfGCMarkers=1",
  "UV_THREADPOOL_SIZE=2",
  `HOME=${GUEST_PATHS.runtime}`,
];

export interface Setting {
  context: BackendContext;
  engine: Engine;
  images: EngineImages;
  survey: Survey;
  fixtures: Bind[];
}

function tmpfsOf({ name }: Engine, { limits, image, readOnlyRoot }: Shape): Record<string, string> {
  const ofSize = (mb: number): string => `rw,exec,nosuid,nodev,mode=1777,size=${mb}m`;
  const tmp = ofSize(tmpMb(limits));
  // Podman gives a read-only root an unlimited one here. In the `system` image that is a link, so it would cover `/tmp`.
  const varTmp = name === "podman" && readOnlyRoot && { "/var/tmp": image.shared.length > 0 ? tmp : "ro,notmpcopyup" };
  // As a mount point it cannot be renamed, and so neither can the guest's own files in it be replaced.
  const run = !readOnlyRoot && { "/run": "rw,nosuid,nodev,mode=755,size=16m" };
  return { "/tmp": tmp, "/dev/shm": ofSize(limits.memoryMb), ...varTmp, ...run };
}

export function guestSpec(setting: Setting, slot: Slot, shape: Shape): ContainerSpec {
  const { context, engine, images, survey, fixtures } = setting;
  const { limits, image, allowRoot, readOnlyRoot } = shape;
  const name = slot.tag(context.runnerId);
  const mounts = shape.mounts.map(({ target }) => target);
  const boot: GuestBoot = { mode: "container", cgroups: null, measureDisk: true, allowRoot, mounts };
  // In a writable root, the libraries and their settings are the sandbox's to change.
  const ownLibraries = readOnlyRoot ? [] : [{ source: join(context.runtime.folder, "bun"), target: PRELOAD }];
  return {
    name,
    slotId: slot.id,
    image: images.nameOf(image.id, ownerFor(shape)),
    argv: guestCommand(context.runtime, readOnlyRoot ? image : { shared: [] }, boot, name),
    env: GUEST_ENV,
    binds: [...images.bindsOf(image), ...fixtures, ...ownLibraries, ...bindsOf(slot, shape)],
    capabilities: [...CAPABILITIES, ...(allowRoot ? FOR_ROOT : [])],
    writableRoot: !readOnlyRoot,
    allowSetuid: allowRoot,
    host: {
      ...resourcesOf(limits, survey.applied, survey.gvisor),
      Tmpfs: tmpfsOf(engine, shape),
    },
  };
}
