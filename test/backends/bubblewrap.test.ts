// What the conformance suite leaves open: owners, links, layers and failures, as this backend handles them.
import { chmodSync, chownSync, existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { keepWriting, write } from "../disk/host.ts";
import { ROOT_ONLY } from "../runner/modes.ts";
import { childrenOf, outputOf, until } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { startRegistry } from "../support/registry.ts";
import { IS_ROOT, ORDINARY_UID } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";
import { addTrustedTenant, UNASKED } from "../support/trusted.ts";

const [stack, registry] = await Promise.all([startStack({ runner: false }), startRegistry()]);
afterAll(() => Promise.all([stack.stop(), registry.stop()]));

const WRITABLE = { readOnlyRoot: false };
const WORKSTATION = { profile: "workstation", network: "off" };
const BUBBLEWRAP = { SANDPLANE__RUNNER__BACKEND: "bubblewrap" };

/** Each would run in the guest, or keep it from starting, if the guest heeded it. */
const SETTINGS_AT_ROOT = `echo 'process.exit(9)' >end.js; echo 'preload = ["/end.js"]' >bunfig.toml
echo '{"compilerOptions": {"baseUrl": "/", "paths": {"*": ["end.js"]}}}' >tsconfig.json
echo 'void _exit(int); __attribute__((constructor)) void end() { _exit(9); }' | cc -x c -shared -fPIC -o end.so -
echo /end.so >etc/ld.so.preload`;

function folderIn(parent, owner) {
  const path = mkdtempSync(join(parent, "folder"));
  chmodSync(path, 0o755);
  chownSync(path, owner, owner);
  return path;
}

/** A runner for a new tenant. Only the runner's own mount namespace has the submount. */
function useRunner(ordinary) {
  const site = {};
  beforeAll(async () => {
    site.api = await addTrustedTenant(stack);
    site.granted = folderIn(stack.folder, 0);
    mkdirSync(join(site.granted, "outer/inner"), { recursive: true });
    const script = `mount -t ramfs -o mode=777 none "$0/outer/inner" && echo text >"$0/outer/inner/file" && exec "$@"`;
    await stack.addRunner({
      ordinary,
      wrapper: ["unshare", "--mount", "sh", "-c", script, site.granted],
      env: {
        ...BUBBLEWRAP,
        ...registry.runnerEnv,
        SANDPLANE__MOUNTS__ROOTS: `${site.api.tenantId}:${site.granted}:rw`,
      },
      register: { tenantId: site.api.tenantId },
    });
  });
  site.create = async (settings) => {
    const box = await site.api.create({ ...UNASKED, ...settings });
    onTestFinished(() => box.delete());
    return { ...box, sh: (command) => outputOf(box, command), stop: () => site.api.ok("POST", `${box.path}/stop`) };
  };
  return site;
}

function underAnyDaemon(site) {
  it("heeds none of an image's settings as it starts the guest, and passes none of its own on", async () => {
    const box = await site.create({
      image: await registry.push("settings:1", { kind: "musl", script: SETTINGS_AT_ROOT }),
    });
    expect(
      await box.sh("hello; env | grep -c -e ^LD_ -e BUN; grep -c sandplane /proc/$$/maps; ls /proc/$$/fd; :"),
    ).toBe("hello from musl\n0\n0\n0\n1\n2\n");
  });

  it("gives the owner of a mounted folder what the user makes there", async () => {
    const path = folderIn(site.granted, ORDINARY_UID);
    const box = await site.create({ mounts: [{ path, target: "data", mode: "rw" }] });
    expect(await box.sh("touch data/new; stat -c %U:%G data data/new")).toBe("user:user\nuser:user\n");
    expect(statSync(join(path, "new"))).toMatchObject({ uid: ORDINARY_UID, gid: ORDINARY_UID });
    expect(await box.sh("grep /workspace/data /proc/mounts")).toContain(" rw,nosuid,nodev");
  });

  it("takes as many mounts as a sandbox may have, each in its place", async () => {
    const paths = Array.from({ length: 32 }, () => folderIn(site.granted, ORDINARY_UID));
    for (const path of paths) writeFileSync(join(path, "name"), `${path}\n`);
    const box = await site.create({
      ...WRITABLE,
      mounts: paths.map((path, index) => ({ path, target: `/mnt/${index}` })),
    });
    expect(await box.sh("cat /mnt/{0..31}/name; ls /proc/$$/fd; :")).toBe(`${paths.join("\n")}\n0\n1\n2\n`);
  });

  it("lets nothing write to a submount of a read-only mount", async () => {
    const box = await site.create({ mounts: [{ path: join(site.granted, "outer"), target: "/mnt/outer" }] });
    expect((await box.exec("touch /mnt/outer/inner/new")).stderr).toContain("Read-only file system");
  });

  it("makes mount points in a read-only workspace", async () => {
    const mounts = [{ path: join(site.granted, "outer/inner"), target: "deep/data" }];
    const box = await site.create({ profile: "offline_readonly", mounts });
    expect(await box.exec("cat deep/data/file; touch deep/new")).toMatchObject({
      stdout: "text\n",
      stderr: expect.stringContaining("Read-only file system"),
    });
  });

  it("moves aside, and keeps, what a sandbox has put in a mount point's way", async () => {
    const mounts = [{ path: join(site.granted, "outer/inner"), target: "parent/data" }];
    const box = await site.create({ mounts });
    await box.sh("mv parent old; echo kept >parent");
    await box.stop();
    expect(await box.sh("cat parent/data/file parent.displaced-*")).toBe("text\nkept\n");
  });

  it("lets the user install into a writable system image, and leaves the host's alone", async () => {
    const box = await site.create(WRITABLE);
    const packages = "$(python3 -c 'import site; print(site.getsitepackages()[0])')";
    await box.sh(`mkdir /${box.id}; cp /bin/echo /usr/local/bin/${box.id}; echo 'print(1)' >${packages}/${box.id}.py`);
    await box.stop();
    expect(await box.sh(`${box.id} /sb*[0-9a-f]; python3 -m ${box.id}`)).toBe(`/${box.id}\n1\n`);
    expect([`/${box.id}`, `/usr/local/bin/${box.id}`].filter(existsSync)).toEqual([]);
  });

  it("stops a writer to the root at the disk limit", async () => {
    const box = await site.create({ ...WRITABLE, limits: { diskMb: 16 } });
    const { end, stderr } = await box.exec(`exec ${keepWriting("/big")}`);
    expect(end.signal ?? stderr).toMatch(/SIGXFSZ|No space left/);
  });

  it("starts again whatever the sandbox has left at its root", async () => {
    const box = await site.create(WRITABLE);
    await box.sh(`cd /; ${SETTINGS_AT_ROOT}`);
    await box.stop();
    expect(await (await site.api.raw("GET", `${box.path}/files?path=/etc/ld.so.preload`)).text()).toBe("/end.so\n");
  });

  it("changes and removes an image's files in a writable root, for one sandbox alone", async () => {
    const image = await registry.push("layered:1", {
      script: "mkdir -p opt/tree; echo image >opt/file; touch opt/tree/leaf",
    });
    const [box, other] = [await site.create({ ...WRITABLE, image }), await site.create({ image })];
    await box.sh("echo more >>/opt/file; rm -r /opt/tree");
    await box.stop();
    expect(await box.sh("cat /opt/file; ls /opt")).toBe("image\nmore\nfile\n");
    expect(await other.sh("cat /opt/file; ls /opt/tree")).toBe("image\nleaf\n");
  });
}

describe.skipIf(!IS_ROOT)(`under an ordinary user's daemon${ROOT_ONLY}`, () => underAnyDaemon(useRunner(true)));

describe.skipIf(!IS_ROOT)(`under a root daemon${ROOT_ONLY}`, () => {
  const site = useRunner(false);
  underAnyDaemon(site);

  it("lets no setuid or setgid file into a folder of root's", async () => {
    const path = folderIn(site.granted, 0);
    const box = await site.create({ mounts: [{ path, target: "/workspace", mode: "rw" }] });
    const { stderr } = await box.exec(
      `echo text >file; chmod 750 file; chmod u+s file; chmod g+s file; perl -e 'sysopen F, "made", 65, 04755 or die $!'`,
    );
    expect(stderr.match(/Operation not permitted/g)).toHaveLength(3);
    expect(statSync(join(path, "file"))).toMatchObject({ uid: 0, mode: 0o100750 });
    expect(existsSync(join(path, "made"))).toBe(false);
  });

  it("refuses a workstation a writable folder of root's", async () => {
    const mounts = [{ path: folderIn(site.granted, 0), target: "data", mode: "rw" }];
    expect(await site.api.send("POST", "/v1/sandboxes", { ...UNASKED, ...WORKSTATION, mounts })).toMatchObject(
      refusal(403, "forbidden", { message: expect.stringContaining("give it another owner") }),
    );
  });

  it("says why a filesystem that cannot map owners cannot be mounted writable", async () => {
    const mounts = [{ path: join(site.granted, "outer/inner"), target: "data", mode: "rw" }];
    await expect(site.create({ mounts })).rejects.toThrow(/can only be mounted ro.*no idmapped mounts/);
  });

  it("counts the root's changes toward the disk limit, and starts again when that is full", async () => {
    const box = await site.create({ ...WRITABLE, limits: { diskMb: 16 } });
    const fill = `${write("/big", 32)}; for i in $(seq 300); do echo >/tmp/$i || break; done; ${write("/tmp/more", 1)}`;
    expect((await box.exec(fill)).stderr.match(/No space left/g)).toHaveLength(3);
    await box.stop();
    expect(await box.sh(`rm /big; ${write("/small", 8)}; echo ok`)).toBe("ok\n");
  });

  it("starts again after a folder above its own mounts has become a link", async () => {
    const outside = folderIn(stack.folder, 0);
    chmodSync(outside, 0o777);
    const box = await site.create(WRITABLE);
    await box.sh(`echo kept >~/file; mv /run /run2; ln -s ${outside} /run; mv /home /home2; ln -s ${outside} /home`);
    await box.stop();
    expect(await box.sh("cat ~/file")).toBe("kept\n");
    expect(statSync(outside).nlink).toBe(2);
  });
});

/** A runner whose `bwrap` runs a script first. */
async function runnerWithBwrap(script, mode = 0o755) {
  const folder = mkdtempSync(join(stack.folder, "programs"));
  chmodSync(folder, 0o777);
  writeFileSync(join(folder, "bwrap"), `#!/bin/sh\ncd ${folder}\n${script}\nexec /usr/bin/bwrap "$@"`, { mode });
  const api = await stack.addTenant();
  const env = { ...BUBBLEWRAP, PATH: `${folder}:${process.env.PATH}`, SANDPLANE__POOL__SIZE: "0" };
  return { api, folder, runner: await stack.addRunner({ env, register: { tenantId: api.tenantId } }) };
}

it.for(["daemon", "launcher"])("leaves no bubblewrap behind when the %s dies during a launch", async (victim) => {
  const { api, folder, runner } = await runnerWithBwrap("while [ -e hold ]; do /bin/sleep 0.02; done");
  writeFileSync(join(folder, "hold"), "");
  await api.ok("POST", "/v1/sandboxes", { wait: false });
  const slot = await until(() => runner.slots.find((each) => runner.processesOf(each).length > 0));
  if (victim === "launcher") {
    // Stopped, so that it is not the daemon that cleans up.
    runner.process.kill("SIGSTOP");
    process.kill(childrenOf(runner.process.pid)[0], "SIGKILL");
  }
  await runner.kill();
  rmSync(join(folder, "hold"));
  await expect.poll(() => runner.processesOf(slot)).toEqual([]);
});

it("says on one line that it may not run bubblewrap", async () => {
  await expect(runnerWithBwrap("", 0o644)).rejects.toThrow(/no permission to run bwrap: let every user/);
});

it("advertises no feature that fails its trial, and says why", async () => {
  const { api, runner } = await runnerWithBwrap(
    `case "$*" in *overlay*|*'"target":"/","source":{"kind":"handed"'*) echo broken; exit 1; esac`,
  );
  expect(runner.log).toMatch(/no writableRoot: .*broken/);
  const { features } = (await stack.admin.ok("GET", "/v1/runners")).items.find(({ id }) => id === runner.id).offers;
  expect(features).toEqual(expect.arrayContaining(["mounts", "readOnlyWorkspace"]));
  expect(features).not.toContain("writableRoot");
  expect(await outputOf(await api.create(), "echo ok")).toBe("ok\n");
});
