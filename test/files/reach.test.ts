import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { describeBothUsers, refusal, useStack } from "../support/fixture.ts";
import { DONE, useRunner } from "./files.ts";

const stack = useStack();

describeBothUsers((user) => {
  const site = useRunner(stack, user);

  test("a write goes through symlinks as a shell's would, and leaves them in place", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkdir d; ln -s ../second d/first; ln -s /tmp/end second; ln -s loop loop");
    expect(await box.put("d/first", "through")).toEqual(DONE);
    expect(await box.sh("cat /tmp/end; test -L d/first -a -L second")).toBe("through");
    expect(await box.text("d/first")).toBe("through");
    for (const answer of [await box.put("loop", "x"), await box.read("loop")]) {
      expect(answer).toMatchObject(refusal(403, "forbidden"));
    }
  });

  test("neither a path nor a symlink reaches a file of the host", async ({ expect }) => {
    const box = await site.create();
    const outside = join(stack.folder, `outside-${box.id}`);
    writeFileSync(outside, "host");
    await box.sh(`ln -s ${outside} link; ln -s ../../../../../.. up`);
    for (const path of [outside, `../../../../..${outside}`, "link", `up${outside}`]) {
      expect(await box.read(path)).toMatchObject(refusal(404, "not_found"));
    }
    await box.put(`up${outside}-new`, "x");
    expect(existsSync(`${outside}-new`)).toBe(false);
  });

  test("no call reaches the guest's memory, descriptors or hidden mounts", async ({ expect }) => {
    const box = await site.create();
    await box.sh("ln -s /proc/self/environ environ; ln -s /proc/1/fd fds; touch f");
    const descriptors = [3, 4, 5, 6, 7, 8, 9, 10].flatMap((fd) => [`/proc/self/fd/${fd}/`, `fds/${fd}/guest.sock`]);
    const others = ["/proc/1/mem", "/proc/self/maps", "/proc/self/root/etc/passwd", "/dev/fd/0", "fds/"];
    for (const path of [...descriptors, ...others]) {
      const answers = await Promise.all([
        ...[box.read(path), box.put(path, "x"), box.stat(path), box.list({ path }), box.watch({ path })],
        ...[box.mkdir(`${path}/x`), box.remove(path, { recursive: true }), box.move(path, "got"), box.move("f", path)],
      ]);
      for (const { status } of answers) expect(status, path).toBeOneOf([403, 404, 409]);
    }
    for (const answer of [await box.read("environ"), await box.put("environ", "x"), await box.list({ path: "fds" })]) {
      expect(answer).toMatchObject(refusal(403, "forbidden", { message: expect.stringContaining("/proc") }));
    }
    expect((await box.list({ path: "/run/sandplane/socket" })).body.items).toEqual([]);
  });

  test("a FIFO or a device is refused at once", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkfifo pipe");
    for (const path of ["pipe", "/dev/zero", "/dev/null"]) {
      for (const answer of [await box.read(path), await box.put(path, "x")]) {
        expect(answer).toMatchObject(refusal(409, "conflict", { message: `${path}: is not a regular file` }));
      }
    }
  });

  test("what the user may not do, a file call may not do either", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkdir shut fixed; touch secret shut/f fixed/f; chmod 0 secret shut; chmod 555 fixed");
    const answers = await Promise.all([
      ...[box.read("secret"), box.read("shut/f"), box.list({ path: "shut" }), box.watch({ path: "shut" })],
      ...[box.put("fixed/new", "x"), box.put("/etc/passwd", "x"), box.put("/dev/shm/f", "x"), box.mkdir("/usr/d")],
      ...[box.remove("fixed", { recursive: true }), box.move("fixed/f", "/tmp/f"), box.move("secret", "/dev/shm/f")],
    ]);
    expect(answers).toMatchObject(answers.map(() => refusal(403, "forbidden")));
    expect(await box.sh("ls fixed; ls /tmp")).toBe("f\n");
  });
});
