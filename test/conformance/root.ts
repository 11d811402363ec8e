import { existsSync } from "node:fs";
import { exited, outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { hostIdsOf } from "./isolation.ts";
import { ifOffered, NEEDING } from "./offers.ts";

const AS_ROOT = { user: "root" };

function workstation(it) {
  it("runs an exec as root in a workstation, and as user unless asked", async ({ create, expect }) => {
    const box = await create(NEEDING.root);
    const install = "echo $(id -u) $HOME; echo mine >/etc/own; chmod 600 /etc/own; touch given; chown user given";
    expect(await outputOf(box, install, AS_ROOT)).toBe("0 /root\n");
    expect(await box.exec("id -un; stat -c %U given; cat /etc/own")).toMatchObject({
      stdout: "user\nuser\n",
      stderr: expect.stringContaining("Permission denied"),
    });
    expect(await box.read("/etc/own")).toMatchObject(refusal(403, "forbidden"));
    await box.to("stop");
    expect(await outputOf(box, "cat /etc/own", AS_ROOT)).toBe("mine\n");
    expect(existsSync("/etc/own")).toBe(false);
  });

  it("has a real sudo in a workstation, and in no other profile", async ({ site, create, expect }) => {
    const image = await site.registry.push("sudo:1", { kind: "sudo" });
    const [box, other] = [await create({ ...NEEDING.root, image }), await create({ ...NEEDING.writableRoot, image })];
    expect(await other.exec("sudo -n id")).toMatchObject({ end: exited(1), stdout: "" });
    expect(await box.exec("sudo -n sh -c 'echo $(id -u) $SUDO_USER'")).toMatchObject({
      end: exited(0),
      stdout: "0 user\n",
      stderr: "",
    });
  });

  it("gives a workstation's root no power over the host or the guest", async ({ create, expect }) => {
    const box = await create(NEEDING.root);
    const attempts = [
      "mount -t tmpfs none /mnt",
      "mknod /tmp/null c 1 3",
      "unshare --user true",
      "head -c0 /proc/1/mem",
    ];
    const { stdout } = await box.exec(attempts.map((each) => `${each} && echo '${each}'`).join("\n"), AS_ROOT);
    expect(stdout).toBe("");
    expect(await hostIdsOf(box, AS_ROOT)).not.toContain("0");
  });
}

function writableRoot(it) {
  it("lets the user write to root's folders in a writable root, and not to the host's", async ({ create, expect }) => {
    const box = await create(NEEDING.writableRoot);
    const paths = [`/${box.id}`, `/etc/${box.id}`];
    expect(await box.sh(`echo mine | tee ${paths.join(" ")}`)).toBe("mine\n");
    expect(paths.filter(existsSync)).toEqual([]);
  });

  it("has a writable root that is private, and survives a stop", async ({ site, create, expect }) => {
    const image = await site.registry.push("open:1", { script: "mkdir -m 777 open; echo image >open/old" });
    const box = await create({ ...NEEDING.writableRoot, image });
    await box.sh("echo mine >/open/new; rm -f /open/old");
    await box.to("stop");
    expect(await box.sh("ls /open; cat /open/new")).toBe("new\nmine\n");
    const [writable, readOnly] = [await create({ ...NEEDING.writableRoot, image }), await create({ image })];
    expect(await writable.sh("cat /open/*")).toBe("image\n");
    expect(await readOnly.exec("cat /open/*; touch /open/new")).toMatchObject({
      stdout: "image\n",
      stderr: expect.stringContaining("Read-only file system"),
    });
  });
}

export function root(it, expects) {
  it("refuses user root in another profile", async ({ api, shared, expect }) => {
    expect(await api.send("POST", `${shared.path}/execs`, { command: "id", ...AS_ROOT })).toMatchObject({
      status: 403,
    });
  });

  ifOffered(it, expects, "root", workstation);
  ifOffered(it, expects, "writableRoot", writableRoot);
}
