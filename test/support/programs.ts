import { execFileSync, spawnSync } from "node:child_process";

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

/** Sandboxes see only the system's own folders, so a copy elsewhere on the PATH is no use. */
const isInstalled = (program: string) =>
  spawnSync("/bin/sh", ["-c", 'command -v "$0"', program], {
    env: { PATH: "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" },
  }).status === 0;

export function setup() {
  const missing = Object.entries(PACKAGES).flatMap(([program, name]) => (isInstalled(program) ? [] : name));
  if (missing.length === 0) return;
  if (process.getuid?.() !== 0 || !isInstalled("apt-get"))
    throw new Error(`the tests need these packages: ${missing.join(" ")}`);
  const options = { stdio: "inherit", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } } as const;
  execFileSync("apt-get", ["update", "-qq"], options);
  execFileSync("apt-get", ["install", "-qq", "-y", "--no-install-recommends", ...missing], options);
}
