import { existsSync } from "node:fs";
import { GUEST_PATHS, type GuestBoot, MOUNTS } from "../../../protocol/guest.ts";
import { isWithin } from "../../../protocol/paths.ts";
import { HOMES } from "../../linux/brief.ts";
import type { BackendContext, Shape } from "../backend.ts";
import { GUEST_CAPABILITIES, guestCommand } from "../runtime.ts";
import type { Slot } from "../slot.ts";
import type { Engine } from "./connect.ts";
import type { Bind, ContainerSpec } from "./containers.ts";
import { bindsOf } from "./folders.ts";
import { type EngineImages, ownerFor } from "./images.ts";
import { resourcesOf, tmpMb } from "./limits.ts";
import type { Survey } from "./survey.ts";

/** With the last the guest empties the bounding set of its execs. */
const CAPABILITIES = [...GUEST_CAPABILITIES, "SETPCAP"];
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

/** Older versions of Docker turn IPv6 off even on loopback. A kernel that has none would refuse the setting. */
const LOOPBACK_IPV6 = existsSync("/proc/sys/net/ipv6") && { Sysctls: { "net.ipv6.conf.lo.disable_ipv6": "0" } };

export interface Setting {
  context: BackendContext;
  engine: Engine;
  images: EngineImages;
  survey: Survey;
  fixtures: Bind[];
}

/**
 * An engine follows the links in a writable root to each mount point, so a sandbox could have its own files mounted over
 * the guest's. It cannot replace a mount point, and so each folder that holds some is one itself: a tmpfs, or a volume.
 */
function tmpfsOf({ name }: Engine, { limits, image, readOnlyRoot, mounts }: Shape): Record<string, string> {
  const ofSize = (mb: number): string => `rw,exec,nosuid,nodev,mode=1777,size=${mb}m`;
  const tmp = ofSize(tmpMb(limits));
  const always = { "/tmp": tmp, "/dev/shm": ofSize(limits.memoryMb) };
  if (!readOnlyRoot) {
    const tops = ["/run", ...(mounts.some(({ target }) => isWithin(MOUNTS, target)) ? [MOUNTS] : [])];
    return { ...always, ...Object.fromEntries(tops.map((path) => [path, "rw,nosuid,nodev,mode=755,size=16m"])) };
  }
  if (name === "docker") return always;
  // Podman would put an unlimited one at each. In the `system` image the second is a link, so that would cover `/tmp`.
  return { ...always, "/run": "ro", "/var/tmp": image.shared.length > 0 ? tmp : "ro" };
}

export function guestSpec(setting: Setting, slot: Slot, shape: Shape): ContainerSpec {
  const { context, engine, images, survey, fixtures } = setting;
  const { limits, image, allowRoot, readOnlyRoot } = shape;
  const name = slot.tag(context.runnerId);
  const mounts = shape.mounts.map(({ target }) => target);
  const boot: GuestBoot = { mode: "container", cgroups: null, measureDisk: true, allowRoot, mounts };
  return {
    name,
    slotId: slot.id,
    image: images.nameOf(image.id, ownerFor(shape)),
    // In a writable root, the libraries and their settings are the sandbox's to change.
    argv: guestCommand(context.runtime, readOnlyRoot ? image : { shared: [] }, boot, name),
    env: GUEST_ENV,
    binds: [...images.bindsOf(image), ...fixtures, ...bindsOf(slot, shape)],
    volumes: readOnlyRoot ? [] : [HOMES],
    capabilities: [...CAPABILITIES, ...(allowRoot ? FOR_ROOT : [])],
    writableRoot: !readOnlyRoot,
    allowSetuid: allowRoot,
    host: {
      ...resourcesOf(limits, survey.applied, survey.gvisor),
      Tmpfs: tmpfsOf(engine, shape),
      ...(engine.name === "docker" && !survey.gvisor && LOOPBACK_IPV6),
    },
  };
}
