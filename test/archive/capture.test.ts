import { inOneMode } from "../runner/modes.ts";
import { outputOf, untilFile } from "../runner/observe.ts";
import { DESCRIBE_TREE, MAKE_TREE, PRINT_XATTRS, SET_XATTRS, XATTRS } from "./trees.ts";

/** A fork of the sandbox, and a sandbox made from its snapshot. */
async function copiesOf(api, box) {
  const fork = await api.ok("POST", `${box.path}/fork`, {});
  const snapshot = await api.ok("POST", `${box.path}/snapshots`, {});
  return [api.handle(fork.id), await api.create({ snapshot: snapshot.id })];
}

inOneMode(({ concurrent: it }) => {
  it("copies every kind of file exactly, in all that a sandbox can write", async ({ api, box, expect }) => {
    await outputOf(
      box,
      `${MAKE_TREE} ${SET_XATTRS}; chmod 6755 run.sh; printf '\\0\\5\\26\\7' > ._run.sh
      echo home > ~/.note; echo tmp > /tmp/note; chmod 750 ~`,
    );
    const look = `${DESCRIBE_TREE}; ${PRINT_XATTRS}; cat ~/.note /tmp/note; stat -c '%a %U %y' . ~ /tmp run.sh`;
    const original = await outputOf(box, look);
    expect(original).toContain(XATTRS);
    for (const copy of await copiesOf(api, box)) expect(await outputOf(copy, look)).toBe(original);
  });

  it("copies what the user has locked, and leaves it locked", async ({ api, box, expect }) => {
    await outputOf(box, "mkdir -p a/b; echo secret > a/b/key; ln a/b/key a/twin; chmod 0 a/b/key a/b a");
    const unlock = "for path in a a/b a/twin; do stat -c %a $path; chmod 700 $path; done; cat a/b/key";
    for (const copy of await copiesOf(api, box)) expect(await outputOf(copy, unlock)).toBe("0\n0\n0\nsecret\n");
  });

  it("keeps a 100 GiB hole a hole", async ({ api, box, expect }) => {
    const write = (at) => `echo ${at} | dd of=holes bs=1 seek=${at} conv=notrunc status=none`;
    await outputOf(box, `truncate -s 100G holes void; ${["0", "5G", "99G"].map(write).join("; ")}`);
    const look = `stat -c %s holes void; for at in 0 5G 99G; do dd if=holes bs=1 skip=$at count=9 status=none | tr -d '\\0'; done
      [ $(du -sk . | cut -f1) -lt 1000 ]`;
    for (const copy of await copiesOf(api, box)) {
      expect(await outputOf(copy, look)).toBe(`${100 * 2 ** 30}\n${100 * 2 ** 30}\n0\n5G\n99G\n`);
    }
  });

  it("does not restore a snapshot onto a disk that is too small", async ({ api, box, expect }) => {
    await outputOf(box, "head -c 20M /dev/zero > big");
    const { id } = await api.ok("POST", `${box.path}/snapshots`, {});
    const { body } = await api.send("POST", "/v1/sandboxes", { snapshot: id, limits: { diskMb: 16 } });
    expect(body.error.message).toContain('"workspace/big" takes it past the sandbox\'s disk limit of 16 MiB');
  });

  it("copies a tree far deeper than one path can name, and leaves out sockets", async ({ api, box, expect }) => {
    const script = `import os, socket
socket.socket(socket.AF_UNIX).bind("socket")
for _ in range(600): os.mkdir("d" * 20); os.chdir("d" * 20)
open("bottom", "w").write("found")`;
    await outputOf(box, "python3 -", { stdin: script });
    for (const copy of await copiesOf(api, box)) {
      expect(await outputOf(copy, "find . ! -type d -printf '%d %f %s'")).toBe("601 bottom 5");
    }
  });

  it("copies files as they were at one moment, and lets the writer go on", async ({ api, box, expect }) => {
    await outputOf(box, "head -c 8M /dev/zero > ~/between");
    await box.start("for ((n = 1; ; n++)); do echo >> first; echo >> /tmp/second; done");
    await outputOf(box, untilFile("/tmp/second"));
    for (const copy of await copiesOf(api, box)) {
      expect(await outputOf(copy, "echo $(( $(wc -c < first) - $(wc -c < /tmp/second) ))")).toMatch(/^[01]\n$/);
    }
    await outputOf(box, `rm first; ${untilFile("first")}`);
    await box.delete();
  });
});
