import { once } from "node:events";
import { readlinkSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { release } from "node:os";
import { join } from "node:path";
import { findByArgument, findByVariable } from "../../runners/backends/processes.ts";
import { exited, outputOf, processesIn, resultOf, statusOf, until, untilFile } from "../runner/observe.ts";
import { inContainer, readOnlyOn, sleeper } from "./fixtures.ts";

const SECRET = "a-secret-of-the-daemon";
/** It leaves the daemon a variable and an open descriptor. */
export const CARELESS_SUPERVISOR = { env: { SECRET }, wrapper: ["sh", "-c", 'exec "$@" 9</etc/passwd', "sh"] };

/** The name of the errno that a Python call to libc ends with. */
const errnoOf = (box, call) =>
  outputOf(box, "python3 -", {
    stdin: `
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
print(errno.errorcode[ctypes.get_errno()] if libc.${call} == -1 else "allowed", end="")`,
  });

/** The host's uids and gids for a process of the sandbox. */
export async function hostIdsOf(box, options = {}) {
  const { command, seconds } = sleeper();
  await box.start(`exec ${command}`, options);
  const { pid } = await until(() => findByArgument(seconds)[0]);
  return ["Uid", "Gid", "Groups"].flatMap((field) => statusOf(pid, field).split(/\s/));
}

export function isolation(it, expects) {
  const container = inContainer(expects.isolation);
  // It has a kernel of its own, with less in `/proc`, and its processes are not the host's.
  const gvisor = expects.isolation === "gvisor";

  it("cannot see the host's files", async ({ shared: box, site: { stack }, runner, expect }) => {
    const file = join(stack.folder, "public");
    writeFileSync(file, "");
    const paths = [file, runner.base, import.meta.filename, "/var/log", "/dev/kmsg"];
    expect((await box.exec(undefined, { argv: ["find", "/usr", ...paths, "-maxdepth", "0"] })).stdout).toBe("/usr\n");
    // An image has these of its own.
    expect((await box.exec(`find /root ${container ? "" : "/sys"} -mindepth 1 -maxdepth 1`)).stdout).toBe("");
    const { size, mtimeMs } = statSync("/etc/shadow");
    expect((await box.exec("find /etc/shadow -printf '%s %Ts\\n'")).stdout).not.toBe(
      `${size} ${Math.floor(mtimeMs / 1000)}\n`,
    );
    expect(await outputOf(box, "cut -d: -f1 /etc/passwd; ls -I user /home; hostname")).toBe(
      "root\nuser\nnobody\nsandbox\n",
    );
  });

  it("cannot write outside its own folders", async ({ shared: box, expect }) => {
    const folders = "/ /etc /usr /usr/bin /var /home /run/sandplane /artifacts";
    const { stdout, stderr } = await box.exec(`for f in ${folders}; do touch $f/sandplane-test && echo $f; done`);
    expect(stdout).toBe("");
    expect(stderr.match(RegExp(readOnlyOn(expects.isolation), "g"))).toHaveLength(folders.split(" ").length);
    expect((await box.exec("touch /dev/sandplane-test")).end).toEqual(exited(1));
    expect((await box.exec("grep -E '^[^ ]+ /sys[^ ]* (sysfs|cgroup2?) rw' /proc/mounts")).stdout).toBe("");
  });

  it("cannot see the host's processes, and shares no namespace with them", async ({ box, expect }) => {
    expect(await processesIn(box)).toEqual([]);
    if (gvisor) return expect(await outputOf(box, "uname -r")).not.toBe(`${release()}\n`);
    // An engine that is root makes no user namespace.
    for (const kind of ["mnt", "pid", "net", "ipc", "uts", "cgroup", ...(container ? [] : ["user"])]) {
      expect(await outputOf(box, `readlink -n /proc/self/ns/${kind}`)).not.toBe(readlinkSync(`/proc/self/ns/${kind}`));
    }
  });

  it("cannot see another sandbox's files or processes", async ({ create, box, expect }) => {
    const folders = "/workspace /home/user /tmp /dev/shm";
    await outputOf(await create(), `for f in ${folders}; do touch $f/theirs; done; sleep 300 &`);
    expect(await outputOf(box, `find ${folders} -mindepth 1`)).toBe("");
    expect(await processesIn(box)).toEqual([]);
  });

  it("has no network interface but its own loopback", async ({ shared: box, expect, onTestFinished }) => {
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    expect((await box.exec(`: </dev/tcp/127.0.0.1/${server.address().port}`)).stderr).toContain("Connection refused");
    expect(await outputOf(box, "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs")).toBe("lo\n");
  });

  it("has no capability, and cannot gain one", async ({ shared: box, expect }) => {
    const status = await outputOf(box, "cat /proc/self/status");
    expect(status.match(/^Cap(Inh|Prm|Eff|Bnd|Amb):\s0+$/gm)).toHaveLength(gvisor ? 4 : 5);
    expect(await outputOf(box, "setpriv --dump")).toContain("no_new_privs: 1");
    expect(status).toMatch(/^Seccomp:\s2$/m);
    expect(await errnoOf(box, "setuid(0)")).toMatch(/EPERM|EINVAL/);
  });

  if (!gvisor)
    it("is never the host's root, by user or by group", async ({ shared: box, expect }) => {
      expect(await hostIdsOf(box)).not.toContain("0");
    });

  it("has none of the daemon's variables or descriptors", async ({ shared: box, runner, expect }) => {
    const guests = runner.slots.flatMap((slot) => runner.processesOf(slot)).map(({ pid }) => pid);
    const { stdout } = await box.exec("env; cat /proc/1/environ /proc/1/cmdline");
    expect(stdout).not.toMatch(new RegExp(`${SECRET}|SANDPLANE_`));
    const open = 'print join " ", grep { open my $copy, "<&", $_ or open my $out, ">&", $_ } 0..99';
    expect(await outputOf(box, undefined, { argv: ["perl", "-e", open] })).toBe("0 1 2");
    expect(findByVariable(`SECRET=${SECRET}`).filter(({ pid }) => guests.includes(pid))).toEqual([]);
  });

  it("cannot reach the guest's socket, cgroups, root or memory", async ({ shared: box, expect }) => {
    expect(await outputOf(box, "find /run/sandplane/socket /run/sandplane/cgroup/* -mindepth 1")).toBe("");
    if (!container) expect((await box.exec("grep cgroup /proc/mounts")).stdout).toBe("");
    const { stdout, stderr } = await box.exec("readlink -v /proc/1/root; head -c 0 /proc/1/mem");
    expect(stdout).toBe("");
    expect(stderr.match(/Permission denied/g)).toHaveLength(2);
  });

  it("cannot see the guest's descriptors", async ({ shared: box, expect }) => {
    expect((await box.exec("readlink -v /proc/1/fd/0")).stderr).toContain("Permission denied");
  });

  it("cannot start in a folder that only the guest holds open", async ({ shared: box, expect }) => {
    for (let fd = 3; fd < 16; fd++) {
      await outputOf(box, `ln -sfn /proc/self/fd/${fd} link`);
      for (const cwd of [`/proc/self/fd/${fd}`, `/proc/1/fd/${fd}`, "link"]) {
        expect({ cwd, ...(await box.exec("ls", { cwd })) }).toMatchObject({
          stdout: "",
          end: { reason: "spawn_failed" },
        });
      }
    }
  });

  it("cannot make a namespace", async ({ shared: box, expect }) => {
    for (const kind of ["user", "mount", "net"])
      expect((await box.exec(`unshare --${kind} true`)).end).toEqual(exited(1));
    // The filter does not look at clone's flags, so this one rests on the limit of user namespaces.
    const cloneWithNewUser =
      "clone(libc._exit, ctypes.byref(ctypes.create_string_buffer(65536), 65536), 0x10000011, 0)";
    expect(await errnoOf(box, cloneWithNewUser)).toBe("ENOSPC");
  });

  // Without the filter, the kernel would answer each of these calls with another error.
  it.for([
    ["io_uring_setup", "syscall(425, 0, 0)", "EPERM"],
    ["open_tree", "syscall(428, -1, 0, 0)", "EPERM"],
    ["setns", "setns(-1, 0)", "EPERM"],
    ["a socket of a rare family", "socket(15, 3, 2)", "EAFNOSUPPORT"],
  ])("cannot use %s", async ([, call, errno], { shared: box, expect }) => {
    expect(await errnoOf(box, call)).toBe(errno);
  });

  it("cannot harm the guest with any signal", async ({ api, box, expect }) => {
    const bystander = await box.start(`${untilFile("go")}; echo unharmed`);
    for (let signal = 1; signal <= 64; signal++) {
      const { end } = await box.exec(`kill -${signal} 1; :`);
      expect({ signal, end }).toEqual({ signal, end: exited(0) });
    }
    await outputOf(box, "touch go");
    expect(await resultOf(api, bystander)).toMatchObject({ end: exited(0), stdout: "unharmed\n" });
  });

  it("cannot lower the guest's resource limits", async ({ shared: box, expect }) => {
    expect((await box.exec("prlimit --pid 1 --nofile=0")).stderr).toContain("Operation not permitted");
    expect(await outputOf(box, "ulimit -n 99; prlimit --pid $$ --nofile --raw --noheadings -o soft")).toBe("99\n");
  });
}
