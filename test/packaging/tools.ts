import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { PACKAGE } from "../support/runner.ts";

const onPath = (program: string) =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));

export const canGet = (program: string) => Boolean(onPath(program) ?? onPath("micromamba"));

/** The folder in `.tools` that has conda-forge's build of a program, which is installed if need be. */
export function condaPrefix(program: string, spec = program) {
  const prefix = join(PACKAGE, ".tools", program);
  if (existsSync(join(prefix, "bin", program))) return prefix;
  execFileSync("micromamba", ["create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", spec]);
  return prefix;
}

/** For programs that Debian lacks, or has only in a version that is too old. */
export const tool = (program: string) => onPath(program) ?? join(condaPrefix(program), "bin", program);
