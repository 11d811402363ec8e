import { ftruncateSync, readSync, writeSync } from "node:fs";
import { calls } from "./calls.ts";
import { run } from "./run.ts";

const MiB = 1024 * 1024;
const BLOCK = 4096;
const INODE = 256;
const [SEEK_DATA, SEEK_HOLE] = [3, 4];
const KEPT_TEMPLATES = 8;
const LARGEST_TEMPLATE = 16 * MiB;

/** Named in full, so that the host's mke2fs.conf can neither drop the journal nor add what its kernel lacks. */
const FEATURES =
  "none,has_journal,ext_attr,dir_index,filetype,extent,flex_bg,sparse_super,sparse_super2,large_file,huge_file," +
  "dir_nlink,extra_isize,metadata_csum";
/** Holes read as zeros, so nothing has to be cleared. */
const LAYOUT = "lazy_itable_init=1,lazy_journal_init=1,num_backup_sb=0,packed_meta_blocks=1";

/** The few blocks of an empty filesystem that are not holes. */
type Template = Array<{ offset: number; bytes: Uint8Array }>;

const templates = new Map<number, Template>();

function geometry(usableMb: number): { bytes: number; inodes: number; journalMb: number } {
  // One for each block, so that small files run out of space before they run out of inodes.
  const inodes = (usableMb * MiB) / BLOCK;
  const journalMb = Math.min(64, Math.max(4, Math.floor(usableMb / 32)));
  const keptByExt4 = Math.min(16 * MiB, usableMb * MiB * 0.03);
  const bitmaps = (Math.ceil(usableMb / 100) * 2 + 32) * BLOCK;
  const bytes = (usableMb + journalMb) * MiB + inodes * INODE + keptByExt4 + bitmaps;
  return { bytes: Math.ceil(bytes / BLOCK) * BLOCK, inodes, journalMb };
}

/** Undefined if it is too large to keep, as where the host's filesystem does not tell holes from data. */
function readTemplate(fd: number): Template | undefined {
  const seek = (from: number, to: number): number => Number(calls.lseek(fd, from, to));
  const template: Template = [];
  let total = 0;
  for (let offset = seek(0, SEEK_DATA); offset >= 0; ) {
    const end = seek(offset, SEEK_HOLE);
    total += end - offset;
    if (total > LARGEST_TEMPLATE) return undefined;
    const bytes = new Uint8Array(end - offset);
    readSync(fd, bytes, 0, bytes.length, offset);
    template.push({ offset, bytes });
    offset = seek(end, SEEK_DATA);
  }
  return template.length > 0 ? template : undefined;
}

/** Makes an empty, open file a sparse ext4 filesystem. The first of each size is the template for the next. */
export async function format(fd: number, path: string, usableMb: number): Promise<void> {
  const { bytes, inodes, journalMb } = geometry(usableMb);
  ftruncateSync(fd, bytes);
  const known = templates.get(usableMb);
  for (const { offset, bytes } of known ?? []) {
    for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done, bytes.length - done, offset + done);
  }
  if (!known) {
    const program = Bun.which("mkfs.ext4", { PATH: `${process.env.PATH}:/usr/sbin:/sbin` });
    if (!program) throw new Error("mkfs.ext4 is not installed: install your system's e2fsprogs package");
    const sizes = `-b ${BLOCK} -I ${INODE} -N ${inodes} -J size=${journalMb} -m 0`.split(" ");
    const complaint = await run(program, "-q", "-F", ...sizes, "-O", FEATURES, "-E", LAYOUT, path);
    if (complaint !== undefined) throw new Error(`mkfs.ext4 failed: ${complaint.trim()}`);
  }
  const template = known ?? readTemplate(fd);
  // A map keeps its order, so the first is the one that has gone unused longest.
  templates.delete(usableMb);
  if (template) templates.set(usableMb, template);
  for (const size of [...templates.keys()].slice(0, -KEPT_TEMPLATES)) templates.delete(size);
}
