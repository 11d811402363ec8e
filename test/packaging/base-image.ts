import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { needPrograms } from "../support/programs.ts";
import { PACKAGE } from "../support/runner.ts";
import { condaPrefix } from "./tools.ts";

/** Kept apart from /usr/local/lib, where its libraries would take the place of Debian's. */
const ADD_NODE = `mkdir "$1/usr/local/node" && cp -a "$NODE_PREFIX/bin" "$NODE_PREFIX/lib" "$1/usr/local/node" &&
  for name in node npm npx; do ln -s "../node/bin/$name" "$1/usr/local/bin"; done`;

/** A root filesystem like the default base image's, minimal Debian and Node 24, that needs no image registry. */
export function standInBase() {
  const archive = join(PACKAGE, ".tools/image/base.tar");
  if (existsSync(archive)) return archive;
  needPrograms({ mmdebstrap: "mmdebstrap" });
  mkdirSync(dirname(archive), { recursive: true });
  const draft = `${archive}.new`;
  execFileSync(
    "mmdebstrap",
    ["--quiet", "--variant=minbase", "--format=tar", `--customize-hook=${ADD_NODE}`, "bookworm", draft],
    { stdio: "inherit", env: { ...process.env, NODE_PREFIX: condaPrefix("node", "nodejs=24") } },
  );
  renameSync(draft, archive);
  return archive;
}
