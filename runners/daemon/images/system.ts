import {
  chmodSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  type Stats,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { ARTIFACTS, GUEST_PATHS, HOSTNAME, MOUNTS, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { CONTROLLERS } from "../../backends/cgroup-roots.ts";

/** The host's programs. On most systems all but the first are links into it. */
const PROGRAM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/** What those programs need from `/etc`. None of it says anything about the host's users, network or secrets. */
const SHARED_ETC =
  /^(alternatives|ld\.so\.cache|os-release|debian_version|protocols|services|mime\.types|inputrc|terminfo|fonts|magic|crypto-policies|java-\d+-openjdk|python3[\d.]*)$/;
const SHARED_TRUST = ["ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust/extracted"];

const GENERATED_ETC: Record<string, string> = {
  passwd: `root:x:0:0:root:/root:/bin/sh\n${USER.name}:x:${USER.id}:${USER.id}::${USER.home}:/bin/bash\nnobody:x:65534:65534::/nonexistent:/bin/false\n`,
  group: `root:x:0:\n${USER.name}:x:${USER.id}:\nnogroup:x:65534:\n`,
  hostname: `${HOSTNAME}\n`,
  hosts: `127.0.0.1 localhost ${HOSTNAME}\n::1 localhost ip6-localhost\n`,
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  "resolv.conf": "",
};

/** The host folders that every sandbox can read. */
export function sharedFolders(): string[] {
  return PROGRAM_FOLDERS.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
}

/** The daemon's umask must not hide the image from the sandbox's user. */
function makeFolder(path: string): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  mkdirSync(path);
  chmodSync(path, 0o755);
}

function makeFile(path: string, text: string): void {
  makeFolder(dirname(path));
  writeFileSync(path, text);
  chmodSync(path, 0o644);
}

/** Copies only what any user of the host may read. */
function copyPublic(from: string, to: string, stats: Stats | undefined): void {
  if (!stats || (stats.mode & 0o004) === 0) return;
  makeFolder(stats.isDirectory() ? to : dirname(to));
  if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
  else if (stats.isFile()) copyFileSync(from, to);
  else if (stats.isDirectory()) {
    for (const name of readdirSync(from)) copyPublic(join(from, name), join(to, name), lstatSync(join(from, name)));
  }
}

/** Builds the root folder of the `system` image: its `/etc`, its links, and a place for each mount. */
export function buildSystemRoot(root: string): void {
  const cgroups = CONTROLLERS.map((name) => `${GUEST_PATHS.cgroup}/${name}`);
  const mountPoints = [
    "/proc",
    "/dev",
    "/tmp",
    "/var",
    ARTIFACTS,
    WORKSPACE,
    USER.home,
    MOUNTS,
    GUEST_PATHS.runtime,
    GUEST_PATHS.socket,
    ...cgroups,
  ];
  for (const path of [...mountPoints, ...sharedFolders()]) makeFolder(join(root, path));
  for (const [name, text] of Object.entries(GENERATED_ETC)) makeFile(join(root, "etc", name), text);
  for (const name of [...readdirSync("/etc").filter((name) => SHARED_ETC.test(name)), ...SHARED_TRUST]) {
    copyPublic(join("/etc", name), join(root, "etc", name), statSync(join("/etc", name), { throwIfNoEntry: false }));
  }
  for (const path of PROGRAM_FOLDERS) {
    if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) symlinkSync(readlinkSync(path), join(root, path));
  }
  symlinkSync("/tmp", join(root, "var/tmp"));
  symlinkSync("/proc/self/mounts", join(root, "etc/mtab"));
}
