import { statSync } from "node:fs";
import type { Feature } from "../../../protocol/api/runners.ts";
import type { Enforcement } from "../../../protocol/api/sandboxes.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { BackendFeature } from "../../../protocol/features.ts";
import { MOUNTS, USER } from "../../../protocol/guest.ts";
import type { Brief } from "../../linux/brief.ts";
import type { BackendContext } from "../backend.ts";
import type { Chores } from "./chores.ts";
import type { Engine } from "./connect.ts";
import type { Containers } from "./containers.ts";
import { resourcesOf } from "./limits.ts";

/** Odd numbers, so that the limits of some outer cgroup are not taken for them. */
const TRIAL_LIMITS = { cpus: 0.97, memoryMb: 201, pids: 401, diskMb: 0 };
/** Each limit's file on cgroup v2 and on v1. */
const CGROUP_FILES = {
  cpus: "cpu.max cpu/cpu.cfs_quota_us",
  memoryMb: "memory.max memory/memory.limit_in_bytes",
  pids: "pids.max pids/pids.max",
};
const LOOK = [
  "exec 2>/dev/null",
  "echo kernel $(cat /proc/version)",
  "echo uids $(cat /proc/self/uid_map)",
  "echo gids $(cat /proc/self/gid_map)",
  `echo mounted $(stat -c %d:%i ${MOUNTS})`,
  ...Object.entries(CGROUP_FILES).map(([name, files]) => `echo ${name} $(cd /sys/fs/cgroup && cat ${files})`),
].join("\n");
/** It is run twice in one container. */
const TRY_ROOT = `[ ! -e /id ] || { echo kept; exit; }
cp /usr/bin/id /id; chmod 4755 /id; echo setuid $(chroot --userspec=${USER.id}:${USER.id} / /id -u)`;
/** gVisor's kernel has always given this as its build date. */
const GVISOR = /gvisor|Sun Jan 10 15:06:54 PST 2016/i;

/** What this engine does with a container, as seen from inside one. */
export interface Survey extends Pick<Brief, "gvisor" | "kernel" | "ownUsers"> {
  /** The limits to ask the engine for. Under gVisor two of them only back the watchdog up. */
  applied: Brief["kernel"];
  /** Who the sandbox's user is to the daemon, where the daemon can give it files. */
  owner: { uid: number; gid: number } | undefined;
  enforcement: Enforcement;
  features: Feature[];
  shortfalls: string[];
}

const byName = (said: string): Record<string, string> =>
  Object.fromEntries(said.split("\n").map((line) => [line.split(" ")[0], line.slice(line.indexOf(" ") + 1)]));

/** A remapping engine gives one range, which starts at the container's root. */
const userIn = (map = ""): number => Number(map.split(" ")[1] ?? 0) + USER.id;

async function tryRoot(containers: Containers, chores: Chores): Promise<{ setuid: boolean; kept: boolean }> {
  const capabilities = ["DAC_OVERRIDE", "SETUID", "SETGID", "SYS_CHROOT"];
  const spec = { ...(await chores.specOf(TRY_ROOT)), capabilities, writableRoot: true, allowSetuid: true };
  const twice = async (): Promise<string> =>
    (await containers.finish(spec.name)) + (await containers.finish(spec.name));
  const { setuid, kept } = byName(await containers.briefly(spec, twice));
  return { setuid: setuid === "0", kept: kept !== undefined };
}

export async function survey(
  { name, info, security }: Engine,
  containers: Containers,
  chores: Chores,
  { settings, runtime }: BackendContext,
): Promise<Survey> {
  const asked = {
    cpus: settings.engine.cpuLimit && info.CpuCfsQuota,
    memoryMb: info.MemoryLimit,
    pids: info.PidsLimit,
  };
  const resources = resourcesOf(TRIAL_LIMITS, asked, false);
  const spec = await chores.specOf(LOOK, [], [{ source: runtime.folder, target: MOUNTS }]);
  const seen = byName(
    await containers.briefly({ ...spec, host: resources }).catch((error) => {
      throw new Error(`${name} could not run a container (${messageOf(error).replace(/\s+/g, " ")}): ${fixFor(error)}`);
    }),
  );
  const gvisor = GVISOR.test(seen.kernel ?? "");
  const rootless = security.includes("rootless");
  const remapped = rootless || security.includes("userns");
  const holds = (limit: keyof typeof asked, value: number | undefined): boolean =>
    // gVisor shows a sandbox none of the host's cgroups.
    asked[limit] && (gvisor ? !rootless : seen[limit]?.split(" ")[0] === String(value));
  const applied = {
    cpus: holds("cpus", resources.CpuQuota),
    memoryMb: holds("memoryMb", resources.Memory),
    pids: holds("pids", resources.PidsLimit),
  };
  // There, the host's kernel could only end the whole sandbox.
  const kernel = gvisor ? { ...applied, memoryMb: false, pids: false } : applied;
  const root = remapped || gvisor ? await tryRoot(containers, chores) : undefined;
  const { dev, ino } = statSync(runtime.folder, { bigint: true });
  const lacks: Record<BackendFeature, string | false> = {
    readOnlyWorkspace: false,
    writableRoot:
      root?.kept === false && "the runtime forgets a container's root when it stops (runsc: --overlay2=none)",
    mounts: seen.mounted !== `${dev}:${ino}` && "a container does not show which of the host's files it has mounted",
    root: root
      ? !root.setuid && "setuid programs such as sudo do not work in this runtime"
      : "a container's root is the host's root, unless the engine is rootless or remaps users",
  };
  const watched = Object.entries(kernel).flatMap(([limit, kept]) => (kept ? [] : `limits.${limit}`));
  const why = gvisor
    ? "gVisor has no cgroups inside a sandbox"
    : settings.engine.cpuLimit || watched.length > 1
      ? "the engine lacks the cgroups, which a rootless one gets only on cgroup v2 with cpu, memory and pids delegated"
      : "engine.cpuLimit is off";
  const by = (kept: boolean): "kernel" | "watchdog" => (kept ? "kernel" : "watchdog");
  return {
    gvisor,
    kernel,
    applied,
    ownUsers: gvisor || containers.keepsId || security.includes("userns"),
    owner:
      process.getuid?.() === 0 && !rootless && !gvisor ? { uid: userIn(seen.uids), gid: userIn(seen.gids) } : undefined,
    enforcement: { cpus: by(kernel.cpus), memoryMb: by(kernel.memoryMb), pids: by(kernel.pids), diskMb: "watchdog" },
    features: (Object.keys(lacks) as BackendFeature[]).filter((feature) => !lacks[feature]),
    shortfalls: [
      ...(watched.length > 0 ? [`a watchdog keeps ${watched.join(", ")}: ${why}`] : []),
      ...(applied.memoryMb && !info.SwapLimit ? ["the kernel does not limit swap: boot it with swapaccount=1"] : []),
      ...Object.entries(lacks).flatMap(([feature, cause]) => (cause ? `no ${feature} feature: ${cause}` : [])),
    ],
  };
}

function fixFor(error: unknown): string {
  const message = messageOf(error);
  if (/\bcpu|\bcfs/i.test(message)) return "set engine.cpuLimit = false if this host cannot limit cpu";
  if (/source path|no such file|permission denied/i.test(message))
    return "the engine must reach runner.base at the same path, and a runner in a container needs engine.sibling = true";
  return "see that the engine can run one by hand, and look in its log";
}
