import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

/** What the tests run, on the host or in sandboxes, and Debian's package for each. */
const PACKAGES = {
  awk: "mawk",
  cc: "build-essential",
  chromium: "chromium",
  git: "git",
  make: "make",
  "mkfs.ext4": "e2fsprogs",
  openssl: "openssl",
  perl: "perl",
  ps: "procps",
  python3: "python3",
  script: "bsdutils",
  tmux: "tmux",
};

const PYTHON = ["ipykernel", "matplotlib", "pandas", "pip", "requests", "websocket"];

/** What only some files ask for. Installed under load, it could outlast a hook, and would change /usr beneath other tests. */
const AHEAD = {
  ...Object.fromEntries(PYTHON.map((name) => [`/usr/lib/python3/dist-packages/${name}`, `python3-${name}`])),
  ...Object.fromEntries(
    ["curl", "docker-registry", "htop", "jq", "npm", "podman", "runc", "skopeo", "sudo", "umoci", "zstd"].map(
      (name) => [name, name],
    ),
  ),
  "/usr/share/doc/busybox-static": "busybox-static",
  dig: "bind9-dnsutils",
  dockerd: "docker.io",
  ip: "iproute2",
  "musl-gcc": "musl-tools",
  newuidmap: "uidmap",
  node: "nodejs",
  "systemd-analyze": "systemd",
};

const APT_LOCK = "/run/lock/sandplane-tests-apt";
/** Debian's packages ask the policy script before they start a service. */
const INSTALL = `policy=/usr/sbin/policy-rc.d
[ -e $policy ] || { trap "rm $policy" EXIT; printf '#!/bin/sh\\nexit 101\\n' >$policy; chmod +x $policy; }
apt-get update -qq
apt-get install -qq -y --no-install-recommends --no-remove "$@"`;

/** Sandboxes see only the system's own folders, so a copy elsewhere on the PATH is no use. */
const isInstalled = (program: string) =>
  program.startsWith("/")
    ? existsSync(program)
    : spawnSync("/bin/sh", ["-c", 'command -v "$0"', program], {
        env: { PATH: "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" },
      }).status === 0;

/** Installs what is missing. A key is a program, or the path of a file. Test files that run at once take turns. */
export function needPrograms(packages: Record<string, string>) {
  const missing = Object.entries(packages).flatMap(([program, name]) => (isInstalled(program) ? [] : name));
  if (missing.length === 0) return;
  if (process.getuid?.() !== 0 || !isInstalled("apt-get"))
    throw new Error(`the tests need these packages: ${missing.join(" ")}`);
  execFileSync("flock", [APT_LOCK, "sh", "-ec", INSTALL, "sh", ...missing], {
    stdio: "inherit",
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  });
}

export function setup() {
  needPrograms({ ...PACKAGES, ...(process.getuid?.() === 0 && AHEAD) });
}
