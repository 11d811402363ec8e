import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { inOneMode } from "../runner/modes.ts";
import { onHost, outputOf, until } from "../runner/observe.ts";
import { IS_ROOT } from "../support/runner.ts";
import { archiveUrl, END, member, tarOf, withFlag } from "./samples.ts";

const symlink = (path, target) => ({ type: "symlink", path, target });
const hardLink = (path, target) => ({ type: "hardLink", path, target });
const whole = tarOf({ path: "cut", data: randomBytes(200_000) });
const flipped = (bytes, at) => Buffer.from(bytes.with(at, bytes.at(at) ^ 1));

const INVALID = [
  [tarOf({ path: "/tmp/escaped" }), '"/tmp/escaped" has an absolute path'],
  [tarOf({ path: "a/../../tmp/escaped" }), '"a/../../tmp/escaped" has ".."'],
  [tarOf(symlink("out", "/tmp"), { path: "out/escaped" }), '"out/escaped" would be written through the symlink out'],
  [tarOf({ path: "planted/escaped" }), "through the symlink planted"],
  [tarOf({ path: "planted", type: "folder", mode: 0 }), "through the symlink planted"],
  [tarOf(hardLink("h", "/tmp/kept")), '"h" is a hard link to /tmp/kept, which has an absolute path'],
  [tarOf(hardLink("h", "../tmp/kept")), '"h" is a hard link to ../tmp/kept'],
  [tarOf(hardLink("h", "planted/kept")), '"h" is a hard link to planted/kept, which is not a file in the folder'],
  [tarOf(withFlag("3", { path: "tty" })), '"tty" is a device'],
  [tarOf({ path: `${"a/".repeat(60)}\0b` }), "has a NUL"],
  [tarOf({ path: "n".repeat(5000) }), "the name is too long"],
  [tarOf({ path: "." }), '"." names no file'],
  [flipped(whole, 101), '"cut" has a bad checksum'],
  [whole.subarray(0, 100_000), '"cut" is the last one: the archive is truncated'],
  [member({ path: "no-end" }), "truncated"],
  [gzipSync(whole).subarray(0, 100_000), "gzip data is damaged or truncated"],
  [flipped(gzipSync(tarOf({ path: "crc" })), -6), "gzip data is damaged"],
  [Buffer.alloc(0), "is empty"],
  [Buffer.from("<html>".repeat(200)), "is not a tar"],
  [Buffer.from("PK\x03\x04"), "zip"],
  [Buffer.from("\xfd7zXZ\0", "latin1"), "xz"],
  [Buffer.from("BZh91AY&SY"), "bzip2"],
  [zstdCompressSync(whole), "zstd"],
];

inOneMode(({ concurrent: it }) => {
  it("refuses what escapes or is damaged, says why, and keeps nothing open", async ({ api, runner, box, expect }) => {
    await outputOf(box, "touch /tmp/kept; ln -s /tmp planted");
    const { guest } = await onHost(runner, box);
    // Only root may look at the guest's descriptors.
    const descriptors = () => (IS_ROOT ? readdirSync(`/proc/${guest}/fd`).length : 0);
    await api.ok("PUT", archiveUrl(box), gzipSync(END));
    const before = descriptors();
    for (const [tar, cause] of INVALID) {
      const { body } = await api.send("PUT", archiveUrl(box), tar);
      expect(body?.error).toMatchObject({ code: "invalid", message: expect.stringContaining(cause) });
    }
    await until(() => descriptors() <= before);
    const left = "stat -c '%a %h' /tmp/kept; stat -c %a /tmp; find . /tmp -name escaped -o -name cut -o -name '.sand*'";
    expect(await outputOf(box, left)).toBe("644 1\n1777\n");
  });

  it("writes only where the user can, and never in /proc", async ({ api, box, expect }) => {
    await outputOf(box, "mkdir -m 555 locked");
    const targets = {
      locked: "file",
      "/usr": "file",
      "/proc/self": "comm",
      "/": "proc/1/comm",
      "/proc/1/cwd/tmp": "f",
    };
    for (const [folder, path] of Object.entries(targets)) {
      expect((await api.send("PUT", archiveUrl(box, folder), tarOf({ path }))).status, folder).toBe(403);
    }
  });

  it("does not put a file in a folder's place, or the reverse", async ({ api, box, expect }) => {
    await outputOf(box, "mkdir folder; touch file folder/kept");
    for (const path of ["folder", "file/inner"]) {
      const { body } = await api.send("PUT", archiveUrl(box), tarOf({ path }));
      expect(body.error).toMatchObject({ code: "conflict", message: expect.stringContaining(`/workspace/${path}`) });
    }
    expect(await outputOf(box, "ls -A . folder | xargs")).toBe(".: file folder folder: kept\n");
  });

  it("refuses what expands past the disk limit, has too many entries or nests too deep", async ({ api, expect }) => {
    const box = await api.create({ limits: { diskMb: 16 } });
    const zeros = Buffer.alloc(2 ** 25);
    const top = member({ type: "folder", path: "." });
    const archives = [
      [tarOf({ path: "bomb", data: zeros }), '"bomb" takes it past the sandbox\'s disk limit of 16 MiB'],
      [gzipSync(tarOf({ path: "bomb", data: zeros })), '"bomb"'],
      [Buffer.concat([END, zeros, zeros].map((part) => gzipSync(part))), "expands past"],
      [Buffer.concat(Array(101).fill(gzipSync(Buffer.concat(Array(10_000).fill(top))))), "past 1000000 entries"],
      [tarOf({ path: `${"d/".repeat(5000)}f` }), "folders deep"],
    ];
    for (const [tar, cause] of archives) {
      const { body } = await api.send("PUT", archiveUrl(box), tar);
      expect(body.error).toMatchObject({ code: "too_large", message: expect.stringContaining(cause) });
    }
    expect(await outputOf(box, "ls -A")).toBe("");
  });
});
