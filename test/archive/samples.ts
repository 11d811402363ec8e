import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { encodeHeader } from "../../runners/guest/archive/tar/encode.ts";
import { checksumOf, paddingOf } from "../../runners/guest/archive/tar/entry.ts";

export const END = Buffer.alloc(1024);

export const headerOf = (fields) =>
  encodeHeader({
    type: "file",
    mode: 0o644,
    mtime: { seconds: 1e9, nanos: 0 },
    size: 0,
    target: "",
    xattrs: [],
    ...fields,
  });

/** One entry as bytes. Nothing checks its fields, so it can be what no tar program would write. */
export function member({ data = "", ...fields }) {
  const bytes = Buffer.from(data);
  return Buffer.concat([headerOf({ size: bytes.length, ...fields }), bytes, Buffer.alloc(paddingOf(bytes.length))]);
}

export const tarOf = (...members) => Buffer.concat([...members.map((m) => (Buffer.isBuffer(m) ? m : member(m))), END]);

/** Changes the first header, and keeps its checksum right. */
export function patched(bytes: Buffer, at: number, text: string) {
  bytes.write(text, at, "latin1");
  bytes.write(`${checksumOf(bytes).toString(8).padStart(7, "0")}\0`, 148);
  return bytes;
}

export const withFlag = (flag: string, fields) => patched(member(fields), 156, flag);

/** A new folder on the host, and a way to run bash in it. */
export function hostFolder(parent: string) {
  const path = mkdtempSync(join(parent, "host-"));
  const run = (script: string, input?: Uint8Array) =>
    execFileSync("bash", ["-o", "pipefail", "-c", script], { cwd: path, input, maxBuffer: 2 ** 28, stdio: "pipe" });
  return { path, run };
}

export const archiveUrl = (box, path = "/workspace") => `${box.path}/files/archive?path=${encodeURIComponent(path)}`;
