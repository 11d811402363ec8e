import { renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { ARTIFACTS, GUEST_PATHS, HOSTNAME, MOUNTS, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { CONTROLLERS } from "../../backends/cgroup-roots.ts";
import { TRUST_VARIABLES } from "../secrets/trust-variables.ts";
import { type Entry, locate, place, readInside } from "./tree.ts";

const MOUNT_POINTS = [
  ...["/proc", "/sys", "/dev", ARTIFACTS, WORKSPACE, USER.home, MOUNTS],
  ...[GUEST_PATHS.runtime, GUEST_PATHS.socket, ...CONTROLLERS.map((name) => `${GUEST_PATHS.cgroup}/${name}`)],
];

/** What the fittings build on. */
export interface Existing {
  has(path: string): boolean;
  read(path: string): string | undefined;
}

/** The first line with an id gives it its name, so the image's own name for the user's id still works as a second one. */
function withAccounts(text: string | undefined, root: string, user: string): string {
  const lines = (text ?? "").split("\n").filter((line) => line && !line.startsWith(`${USER.name}:`));
  const ownRoot = lines.find((line) => line.startsWith("root:"));
  return [ownRoot ?? root, user, ...lines.filter((line) => line !== ownRoot), ""].join("\n");
}

function accounts({ has, read }: Existing): Entry[] {
  const { name, id, home } = USER;
  const shell = has("/bin/bash") ? "/bin/bash" : "/bin/sh";
  const table = (path: string, mode: number, root: string, user: string): Entry => ({
    path,
    mode,
    text: withAccounts(read(path), root, user),
  });
  return [
    table("/etc/passwd", 0o644, `root:x:0:0:root:/root:${shell}`, `${name}:x:${id}:${id}::${home}:${shell}`),
    table("/etc/group", 0o644, "root:x:0:", `${name}:x:${id}:`),
    // PAM refuses an account that is not here. No password matches a star.
    table("/etc/shadow", 0o600, "root:*:::::::", `${name}:*:::::::`),
    ...(has("/root") ? [] : [{ path: "/root", mode: 0o700 }]),
  ];
}

/** It is the profile that decides: without root, no setuid program gains anything. */
function sudoers({ read }: Existing): Entry[] {
  const rule = `Defaults env_keep += "${TRUST_VARIABLES.join(" ")}"\n${USER.name} ALL=(ALL:ALL) NOPASSWD: ALL\n`;
  const main = read("/etc/sudoers");
  // The last rule wins. Where sudo is installed later, its package must find no file in the way of its own.
  return main === undefined
    ? [{ path: "/etc/sudoers.d/sandplane", mode: 0o440, text: rule }]
    : [{ path: "/etc/sudoers", mode: 0o440, text: `${main}\n${rule}` }];
}

/** What every image gets: the sandbox's user, its host's name, and a place for each mount. */
export function fittings(existing: Existing): Entry[] {
  return [
    ...MOUNT_POINTS.map((path) => ({ path })),
    // An engine gives its tmpfs the mode of the folder beneath.
    { path: "/tmp", mode: 0o1777 },
    ...accounts(existing),
    ...sudoers(existing),
    { path: "/etc/hostname", text: `${HOSTNAME}\n` },
    { path: "/etc/hosts", text: `127.0.0.1 localhost ${HOSTNAME}\n::1 localhost ip6-localhost\n` },
    { path: "/etc/resolv.conf", text: "" },
    { path: "/etc/mtab", link: "/proc/self/mounts" },
  ];
}

/** Changes whenever `makeReady` would give other files, so that an image's id can too. */
export const FITTING = fittings({ has: () => false, read: () => undefined });

/** Makes an unpacked image ready for sandboxes. What is in the way can be large, so it is only moved to `draft`. */
export function makeReady(root: string, draft: string): void {
  const entries = fittings({ has: (path) => locate(root, path) !== undefined, read: (path) => readInside(root, path) });
  let moved = 0;
  const discard = (path: string): void => renameSync(path, join(draft, `discarded-${moved++}`));
  // Nothing of the image's may pass for the runner's own files, so their folder first gives way to an empty file.
  place(root, [{ path: dirname(GUEST_PATHS.runtime), text: "" }], discard);
  place(root, entries, discard);
}
