import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../harness/scratch.ts";

export const FILES = 20_000;
const FILES_A_FOLDER = 50;
const WORDS = "const return function import export if else for value name path error await this = ( ) { } ;\n".split(
  " ",
);

export interface SampleTree {
  /** Holds the files in `tree`, and their gzip tarball as `tree.tgz`. */
  folder: string;
  base64: string;
}

/** Files like source code, of 100 to 1,500 bytes, the same in every run. */
function make(): SampleTree {
  const folder = scratchFolder("trees");
  let state = 1;
  const random = (below: number): number => {
    state = (state * 48_271) % 0x7fffffff;
    return state % below;
  };
  for (let index = 0; index < FILES; index++) {
    const group = Math.floor(index / FILES_A_FOLDER);
    const parent = join(folder, "tree", `package-${group % 20}`, `module-${group}`);
    if (index % FILES_A_FOLDER === 0) mkdirSync(parent, { recursive: true });
    const words = Array.from({ length: 20 + random(300) }, () => WORDS[random(WORDS.length)]);
    writeFileSync(join(parent, `file-${index}.ts`), words.join(" "));
  }
  execFileSync("tar", ["-czf", "tree.tgz", "-C", "tree", "."], { cwd: folder });
  return { folder, base64: readFileSync(join(folder, "tree.tgz"), "base64") };
}

let made: SampleTree | undefined;

export function sampleTree(): SampleTree {
  made ??= make();
  return made;
}
