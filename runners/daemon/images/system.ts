import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import type { Image } from "../../backends/backend.ts";
import { fittings } from "./fittings.ts";
import type { ImageStore } from "./store.ts";
import { type Entry, fingerprint, place } from "./tree.ts";

export const SYSTEM_PREFIX = "sy";

/** The host's programs. On most systems all but the first are links into it. */
const PROGRAM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/** What those programs need from `/etc`. None of it says anything about the host's users, network or secrets. */
const SHARED_ETC =
  /^(alternatives|ld\.so\.cache|os-release|debian_version|protocols|services|mime\.types|inputrc|terminfo|fonts|magic|matplotlibrc|crypto-policies|java-\d+-openjdk|python3[\d.]*)$/;
const SHARED_TRUST = ["ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust/extracted"];

/** They stand for the programs in the image's id, so that an engine's copy of those does not outlast an upgrade. */
const CHANGED_BY_UPGRADES = ["/var/lib/dpkg/status", "/usr/bin", "/usr/lib", "/usr/local/bin"];

/** No account has a password, so sudoers alone decides. `su` has no file, and falls to `other`. */
const pam = (verdict: string): string =>
  ["auth", "account", "password", "session"].map((kind) => `${kind} required pam_${verdict}.so\n`).join("");

const OWN_FILES: Record<string, string> = {
  "/etc/passwd": "nobody:x:65534:65534::/nonexistent:/bin/false\n",
  "/etc/group": "nogroup:x:65534:\n",
  "/etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n",
  "/etc/sudoers": "root ALL=(ALL:ALL) ALL\n",
  "/etc/pam.d/sudo": pam("permit"),
  "/etc/pam.d/sudo-i": pam("permit"),
  "/etc/pam.d/other": pam("deny"),
};

/** The host folders that every sandbox can read. */
export function sharedFolders(): string[] {
  return PROGRAM_FOLDERS.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
}

/** Only what any user of the host may read. */
function publicEntries(path: string, stats: Stats | undefined): Entry[] {
  if (!stats || (stats.mode & 0o004) === 0) return [];
  if (stats.isSymbolicLink()) return [{ path, link: readlinkSync(path) }];
  if (stats.isFile()) return [{ path, mode: stats.mode & 0o755, text: readFileSync(path, "latin1") }];
  if (!stats.isDirectory()) return [];
  const children = readdirSync(path).map((name) => join(path, name));
  return [{ path }, ...children.flatMap((child) => publicEntries(child, lstatSync(child)))];
}

function systemEntries(): Entry[] {
  const etc = [...readdirSync("/etc").filter((name) => SHARED_ETC.test(name)), ...SHARED_TRUST];
  const links = PROGRAM_FOLDERS.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink());
  const entries: Entry[] = [
    ...sharedFolders().map((path) => ({ path })),
    ...links.map((path) => ({ path, link: readlinkSync(path) })),
    ...etc.flatMap((name) => publicEntries(`/etc/${name}`, statSync(`/etc/${name}`, { throwIfNoEntry: false }))),
    { path: "/var/tmp", link: "/tmp" },
    ...Object.entries(OWN_FILES).map(([path, text]) => ({ path, text })),
    ...fittings({ has: (path) => path === "/bin/bash" && existsSync(path), read: (path) => OWN_FILES[path] }),
  ];
  return [...new Map(entries.map((entry) => [entry.path, entry])).values()];
}

/** Builds the `system` image's root, or only checks it, and so also mends what a crash left half made. */
export function openSystemImage(store: ImageStore): Image {
  const entries = systemEntries();
  const stamps = CHANGED_BY_UPGRADES.map((path) => ({
    path,
    text: `${statSync(path, { throwIfNoEntry: false })?.mtimeMs}`,
  }));
  const id = SYSTEM_PREFIX + fingerprint([...entries, ...stamps]);
  const root = store.rootOf(id);
  place(store.folderOf(id), [{ path: "/", mode: 0o711 }]);
  place(root, entries);
  return { id, root, shared: sharedFolders(), env: {} };
}
