import { gzipSync } from "node:zlib";
import { inBothModes } from "../runner/modes.ts";
import { outputOf, until } from "../runner/observe.ts";
import { archiveUrl, hostFolder, tarOf, withFlag } from "./samples.ts";
import { DESCRIBE_TREE, describeTree, MAKE_TREE, PRINT_XATTRS, SET_XATTRS, XATTRS } from "./trees.ts";

const LIST = "find . -mindepth 1 | LC_ALL=C sort | xargs";

inBothModes(({ concurrent: it }) => {
  it("unpacks GNU tar's posix format exactly, into a folder that it makes", async ({ stack, api, box, expect }) => {
    const host = hostFolder(stack.folder);
    await api.ok("PUT", archiveUrl(box, "new/é"), host.run(`${MAKE_TREE} ${SET_XATTRS}; tar --xattrs -H posix -cz .`));
    expect(await outputOf(box, `cd new/é; ${DESCRIBE_TREE}`)).toBe(String(host.run(DESCRIBE_TREE)));
    expect(await outputOf(box, `cd new/é; ${PRINT_XATTRS}; find .. ! -user user`)).toBe(`${XATTRS}\n`);
  });

  it("unpacks GNU tar's own format, also over the same files", async ({ stack, api, box, expect }) => {
    const host = hostFolder(stack.folder);
    const tar = host.run(`${MAKE_TREE} chmod 755 readonly; tar -H gnu -c .`);
    for (let round = 0; round < 2; round++) {
      await api.ok("PUT", archiveUrl(box), tar);
      expect(await outputOf(box, describeTree("%Ts"))).toBe(String(host.run(describeTree("%Ts"))));
    }
  });

  it("unpacks each of GNU tar's sparse formats, and keeps the holes", async ({ stack, api, box, expect }) => {
    const host = hostFolder(stack.folder);
    host.run("truncate -s 12M f; for n in $(seq 70); do echo $n | dd of=f bs=128K seek=$n conv=notrunc; done");
    for (const format of ["gnu", ...["0.0", "0.1", "1.0"].map((version) => `posix --sparse-version=${version}`)]) {
      await api.ok("PUT", archiveUrl(box), host.run(`tar -cS -H ${format} f`));
      const look = "cksum *; [ $(du -k f | cut -f1) -lt 1000 ]";
      expect(await outputOf(box, `${look} && rm f`), format).toBe(String(host.run(look)));
    }
  });

  it("seeds from git archive without its global header or its top folder", async ({ stack, api, expect }) => {
    const deep = `${"a".repeat(70)}/${"b".repeat(70)}`;
    const tar = hostFolder(stack.folder).run(`git init -q; mkdir -p ${deep}; echo hi > ${deep}/f; git add .
      git -c user.name=A -c user.email=a@example.com commit -qm one; git archive --format=tgz --prefix=repo-1/ HEAD`);
    const box = await api.create({ seed: { tarball: { base64: tar.toString("base64"), stripComponents: 1 } } });
    expect(await outputOf(box, `ls -A; cat ${deep}/f`)).toBe(`${"a".repeat(70)}\nhi\n`);
  });

  it("leaves out macOS's companions and keys, but not other files with such names", async ({ api, box, expect }) => {
    const data = Buffer.concat([Buffer.from("\0\x05\x16\x07\0\x02\0\0Mac OS X        "), Buffer.alloc(100_000)]);
    const keys = "43 LIBARCHIVE.xattr.com.apple.provenance=A\n39 SCHILY.xattr.com.apple.provenance=\x01\n";
    const tar = tarOf(
      { path: "._app", data },
      { path: "app", type: "folder", mode: 0o755 },
      { path: "app/._main.c", data },
      withFlag("x", { path: "app/PaxHeader/main.c", data: keys }),
      { path: "app/main.c" },
      { path: "app/._mine", data: "text" },
    );
    await api.ok("PUT", archiveUrl(box), tar);
    expect(await outputOf(box, LIST)).toBe("./app ./app/._mine ./app/main.c\n");
  });

  it("takes gzip in several members, with zeros after them", async ({ api, box, expect }) => {
    const tar = tarOf({ path: "a", data: "x".repeat(3000) }, { path: "b", data: "end" });
    const members = [tar.subarray(0, 700), tar.subarray(700, 4000), tar.subarray(4000)].map((part) => gzipSync(part));
    await api.ok("PUT", archiveUrl(box), Buffer.concat([...members, Buffer.alloc(2 ** 21)]));
    expect(await outputOf(box, "wc -c < a; cat b")).toBe("3000\nend");
  });

  it("drops setuid bits, fills a folder before locking it, and keeps the target's mode", async ({
    api,
    box,
    expect,
  }) => {
    const folder = (path, mode) => ({ path, mode, type: "folder" });
    const tar = tarOf(folder(".", 0), folder("d", 0), { path: "s", mode: 0o6755 }, folder("d/e", 0), { path: "d/e/f" });
    await api.ok("PUT", archiveUrl(box), tar);
    expect(await outputOf(box, "stat -c %a . s d; chmod 700 d d/e; ls d/e")).toBe("755\n755\n0\nf\n");
  });

  it("replaces a symlink or a hard link, and not what it leads to", async ({ api, box, expect }) => {
    await outputOf(box, "echo old > ~/kept; ln -s ~/kept soft; echo old > kept; ln kept hard");
    await api.ok("PUT", archiveUrl(box), tarOf({ path: "soft", data: "new\n" }, { path: "hard", data: "new\n" }));
    expect(await outputOf(box, "cat ~/kept kept soft hard")).toBe("old\nold\nnew\nnew\n");
  });

  it("leaves the old file whole, and nothing else, when the upload is cut", async ({ api, box, expect }) => {
    await outputOf(box, "echo old > file");
    const cut = new AbortController();
    const half = tarOf({ path: "file", data: Buffer.alloc(2 ** 22) }).subarray(0, 2 ** 21);
    const body = new ReadableStream({ start: (stream) => stream.enqueue(half) });
    const upload = api.raw("PUT", archiveUrl(box), { body, duplex: "half", signal: cut.signal });
    await until(async () => (await outputOf(box, LIST)) !== "./file\n");
    cut.abort();
    await expect(upload).rejects.toThrow();
    await until(async () => (await outputOf(box, LIST)) === "./file\n");
    expect(await outputOf(box, "cat file")).toBe("old\n");
  });
});
