import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { BUN } from "../../runners/backends/launcher.ts";
import { needPrograms } from "./programs.ts";
import { IS_ROOT, removeFolder } from "./runner.ts";

const run = promisify(execFile);

const BUSYBOX = `mkdir -p bin etc; cp /bin/busybox bin/
for name in $(bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done`;

/** Shell scripts that fill a root folder from this host. */
const CONTENTS = {
  /** No C library, no bash, and an empty /etc. */
  busybox: BUSYBOX,
  /** Its `hello` is linked against musl, and prints "hello from musl". */
  musl: `${BUSYBOX}
mkdir lib; cp -L /lib/ld-musl-*.so.1 lib/
echo 'int puts(const char *); int main() { puts("hello from musl"); }' | musl-gcc -x c -o bin/hello -`,
  /** glibc, bash, coreutils and a setuid sudo with PAM, and busybox for the rest. Its uid 1000 is called `node`. */
  sudo: `mkdir -p usr/bin usr/sbin usr/lib usr/lib64 etc root; for name in bin sbin lib lib64; do ln -s usr/$name $name; done
pam=$(echo /usr/lib/*/security)
code="/usr/bin/bash /usr/bin/sudo /usr/libexec/sudo/*.so* $(dpkg -L coreutils | grep -E '^(/usr)?/bin/.')
  $pam/pam_unix.so $pam/pam_permit.so $pam/pam_deny.so $pam/pam_limits.so"
for file in $code $(ldd $code 2>/dev/null | grep -o '/[^ ]* (0x' | cut -d' ' -f1 | sort -u); do echo $file; done |
  tar -chf - --hard-dereference -T - 2>/dev/null | tar -xpf - --keep-directory-symlink
ln -s bash bin/sh
${BUSYBOX}
mkdir etc/pam.d etc/security etc/sudoers.d; touch etc/security/limits.conf; cp /etc/pam.d/sudo /etc/pam.d/other etc/pam.d/
for kind in auth account password session; do echo "$kind required pam_unix.so" >etc/pam.d/common-$kind; done
cp etc/pam.d/common-session etc/pam.d/common-session-noninteractive
printf 'Defaults secure_path="/usr/sbin:/usr/bin"\\nroot ALL=(ALL:ALL) ALL\\n@includedir /etc/sudoers.d\\n' >etc/sudoers
printf 'root:x:0:0:root:/root:/bin/bash\\nnode:x:1000:1000::/home/node:/bin/bash\\n' >etc/passwd
printf 'root:x:0:\\nnode:x:1000:\\n' >etc/group
printf 'root:*:19000:0:99999:7:::\\nnode:!:19000:0:99999:7:::\\n' >etc/shadow
chmod 440 etc/sudoers; chmod 640 etc/shadow`,
  empty: "",
};

export interface ImageOptions {
  kind?: keyof typeof CONTENTS;
  /** A shell script that runs in the root folder afterwards. */
  script?: string;
  env?: Record<string, string>;
  architecture?: string;
}

/** Builds an image of one layer in a new folder under `parent`, and returns its name as skopeo takes it. */
export async function buildImage(parent: string, { kind = "busybox", script = "", ...options }: ImageOptions = {}) {
  needPrograms({ umoci: "umoci", skopeo: "skopeo", "/usr/share/doc/busybox-static": "busybox-static" });
  if (kind === "musl") needPrograms({ "musl-gcc": "musl-tools" });
  if (kind === "sudo") needPrograms({ sudo: "sudo" });
  const folder = mkdtempSync(join(parent, "image-"));
  const config = Object.entries(options.env ?? {}).map(([name, value]) => `--config.env=${name}=${value}`);
  if (options.architecture) config.push(`--architecture=${options.architecture}`);
  const build = `umask 022; mkdir root; (cd root\n${CONTENTS[kind]}\n${script}\n)
tar -cf layer.tar ${IS_ROOT ? "" : "--owner=0 --group=0"} --numeric-owner -C root .
umoci init --layout oci; umoci new --image oci:it; umoci raw add-layer --image oci:it layer.tar
umoci config --image oci:it "$@"`;
  await run("sh", ["-ec", build, "sh", ...config], { cwd: folder });
  return `oci:${folder}/oci:it`;
}

export interface RegistryOptions {
  /** Makes it demand basic authentication. */
  login?: { username: string; password: string };
}

/** The real registry, on a free port of loopback, over plain HTTP. */
export async function startRegistry({ login }: RegistryOptions = {}) {
  needPrograms({ "docker-registry": "docker-registry" });
  const folder = mkdtempSync(join(tmpdir(), "sandplane-registry-"));
  const [storage, passwords, settings] = ["storage", "htpasswd", "config.yml"].map((name) => join(folder, name));
  mkdirSync(storage);
  if (login) {
    const hash = `console.log(Bun.password.hashSync(process.env.PASSWORD, { algorithm: "bcrypt", cost: 4 }))`;
    const { stdout } = await run(BUN, ["-e", hash], { cwd: folder, env: { PASSWORD: login.password } });
    writeFileSync(passwords, `${login.username}:${stdout}`);
  }
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: storage } },
    http: { addr: "127.0.0.1:0", secret: "test" },
    ...(login && { auth: { htpasswd: { realm: "test", path: passwords } } }),
  };
  writeFileSync(settings, JSON.stringify(config));
  const child = spawn("docker-registry", ["serve", settings], { stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  let [log, accessLog] = ["", ""];
  child.stdout.on("data", (text) => {
    accessLog += text;
  });
  const host = await new Promise<string>((resolve, reject) => {
    child.stderr.on("data", (text) => {
      log = (log + text).slice(-10_000);
      const address = /listening on (127\.0\.0\.1:\d+)/.exec(log)?.[1];
      if (address) resolve(address);
    });
    closed.then(() => reject(new Error(`the registry ended: ${log}`)), reject);
  });

  /** Copies an image that `buildImage` made, and returns its full reference. */
  const copy = async (source: string, name: string, flags: string[] = []) => {
    const credentials = login ? [`--dest-creds=${login.username}:${login.password}`] : [];
    const all = ["--insecure-policy", "copy", "-q", "--dest-tls-verify=false", ...credentials, ...flags];
    await run("skopeo", [...all, source, `docker://${host}/${name}`]);
    return `${host}/${name}`;
  };

  return {
    host,
    folder,
    /** For `RunnerOptions.env`. */
    runnerEnv: pullSettings(host),
    copy,
    /** Builds and pushes, as in `push("tools/musl:1", { kind: "musl" })`, and returns the full reference. */
    push: async (name: string, options?: ImageOptions) => copy(await buildImage(folder, options), name),
    /** The paths that runners have asked for. */
    requests: () => [...accessLog.matchAll(/"GET (\S+).*"sandplane"/g)].map(([, path]) => path),
    async stop() {
      child.kill("SIGKILL");
      await closed;
      removeFolder(folder);
    },
  };
}

export type TestRegistry = Awaited<ReturnType<typeof startRegistry>>;

/** The settings that let a runner pull from these registries on loopback. */
export function pullSettings(...hosts: string[]) {
  return { SANDPLANE__SOURCES__ALLOWED_ADDRESSES: "127.0.0.1", SANDPLANE__IMAGES__PLAIN_HTTP: hosts.join(",") };
}
