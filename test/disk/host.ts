import { readdirSync, readFileSync } from "node:fs";
import { outputOf } from "../runner/observe.ts";

export const MiB = 2 ** 20;

function readOrEmpty(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** The loop devices that have a file under this path attached. */
export const loopsUnder = (path) =>
  readdirSync("/sys/block").filter((name) => readOrEmpty(`/sys/block/${name}/loop/backing_file`).includes(path));

/** The disks that are mounted in a process's mount namespace. */
export const disksMountedFor = (pid) => readOrEmpty(`/proc/${pid}/mountinfo`).match(/^.*\/sl\w+\/mount .*$/gm) ?? [];

export const write = (path, megabytes) => `head -c ${megabytes}M /dev/zero >${path}`;

/** Slow enough to be caught on a busy machine, and finite, so that a limit that fails does not fill the host. */
export const keepWriting = (path) =>
  `perl -e 'open F, ">${path}" or die $!; for (1..400) { syswrite F, "x" x 2**19 or die $!; select undef, undef, undef, 0.02 }'`;

export const usedMb = async (box) =>
  Number(await outputOf(box, "du -smc /workspace /home/user /tmp | tail -n 1 | cut -f1"));
