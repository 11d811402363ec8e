import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { ROOT_ONLY } from "../runner/modes.ts";
import { exited, onHost, outputOf } from "../runner/observe.ts";
import { needPrograms } from "../support/programs.ts";
import { IS_ROOT } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";

const WORKSTATION = { profile: "workstation", network: "off" };
const AS_ROOT = { user: "root" };

const PACKAGE = `mkdir -p pkg/DEBIAN pkg/usr/bin pkg/opt/tool; cp /usr/bin/id pkg/usr/bin/root-id
printf 'Package: tool\\nVersion: 1\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' >pkg/DEBIAN/control
chmod 4755 pkg/usr/bin/root-id; chown 33:44 pkg/opt/tool; dpkg-deb -Znone --build pkg tool.deb
mkdir -p /var/lib/dpkg /var/log; touch /var/lib/dpkg/status; dpkg -i tool.deb`;

describe.skipIf(!IS_ROOT)(`a workstation under a root daemon${ROOT_ONLY}`, () => {
  const site = {};
  beforeAll(async () => {
    needPrograms({ sudo: "sudo" });
    site.stack = await startStack({ runner: { env: { SANDPLANE__RUNNER__BACKEND: "bubblewrap" } } });
    site.box = await site.stack.api.create(WORKSTATION);
  });
  afterAll(() => site.stack?.stop());

  it("installs a package with its owners and its setuid program, and keeps them through a stop", async () => {
    const { box, stack } = site;
    await outputOf(box, `set -e; ${PACKAGE}`, AS_ROOT);
    await stack.api.ok("POST", `${box.path}/stop`);
    expect(await outputOf(box, "root-id -u; stat -c %u:%g /opt/tool")).toBe("0\n33:44\n");
    expect((await box.exec("touch /usr/bin/new")).stderr).toContain("Permission denied");
  });

  it("has sudo in a terminal, and with a read-only root", async () => {
    const box = await site.stack.api.create({ ...WORKSTATION, readOnlyRoot: true });
    expect(await box.exec("sudo id -u", { pty: true })).toMatchObject({ end: exited(0), stdout: "0\r\n" });
    expect((await box.exec("sudo touch /new")).stderr).toContain("Read-only file system");
  });

  it("has loopback and its own host name", async () => {
    const connect = `import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())`;
    expect(await outputOf(site.box, `python3 -c '${connect}'; uname -n`)).toBe("sandbox\n");
  });

  it("gives root seccomp, a few capabilities, and an id of its own on the host", async () => {
    const { box, stack } = site;
    const status = await outputOf(box, "grep -E '^(CapEff|Seccomp):' /proc/self/status", AS_ROOT);
    expect(status).toBe("CapEff:\t00000000800404fb\nSeccomp:\t2\n");
    const { guest } = await onHost(stack.runner, box);
    expect(readFileSync(`/proc/${guest}/status`, "utf8")).toMatch(/^Uid:\t\d{10}\t/m);
  });

  it.for([
    "ls /proc/1/root/",
    "readlink -v /proc/1/fd/0",
    "cat /proc/1/environ",
    "find /run/sandplane/socket /run/sandplane/cgroup ! -type d | grep .",
    "test -w /run/sandplane/runtime/guest.js",
    "mount -o remount,rw /artifacts",
    "umount /workspace",
    "prlimit --pid 1 --nofile=8:8",
    "test -w /proc/sys/kernel/core_pattern",
  ])("refuses root `%s`", async (command) => {
    const { end } = await site.box.exec(command, AS_ROOT);
    expect(end.exitCode).toBeOneOf([1, 2, 32]);
  });

  it("keeps its guest through every signal from root", async () => {
    const { box, stack } = site;
    const before = await onHost(stack.runner, box);
    await outputOf(box, "for signal in $(seq 64); do kill -$signal 1; done; sleep 0.1", AS_ROOT);
    expect((await onHost(stack.runner, box)).guest).toBe(before.guest);
  });

  it("holds root to the sandbox's limits", async () => {
    const box = await site.stack.api.create({ ...WORKSTATION, limits: { memoryMb: 32 } });
    const { end } = await box.exec(`perl -e '$m = "x"; $m x= 64 << 20; sleep 1'`, AS_ROOT);
    expect(end).toEqual({ reason: "out_of_memory" });
  });

  it("hides from root what not every user may read in the host's /usr", async () => {
    const { stack } = site;
    const programs = join(stack.folder, "programs");
    mkdirSync(programs);
    // The tests may not put a secret in the host's /usr, so the runner's `find` is told of two that are there.
    const script = `#!/bin/sh\nprintf '/bin/sudo\\0/share/doc\\0/gone/since\\0'; exec /usr/bin/find "$@"`;
    writeFileSync(join(programs, "find"), script, { mode: 0o755 });
    const api = await stack.addTenant();
    await stack.addRunner({ env: { PATH: `${programs}:${process.env.PATH}` }, register: { tenantId: api.tenantId } });
    const box = await api.create(WORKSTATION);
    const look =
      "ls -d /usr/bin/{id,sudo} /usr/share/doc; stat -c '%U %a' /usr/bin; find /usr/lib /usr/local ! -perm -o=r";
    expect((await box.exec(look, AS_ROOT)).stdout).toBe("/usr/bin/id\nroot 755\n");
  });
});
