import { spawnSync } from "node:child_process";
import { conformance, enforcedBy } from "../conformance/index.ts";
import { ORDINARY, ROOT } from "../runner/modes.ts";
import { IS_ROOT } from "../support/runner.ts";

const MISSING = spawnSync("nsjail", ["--help"]).error && "nsjail is not on PATH, and Debian has no package of it";

for (const { name, enforcement, ordinary, needsRoot } of [ROOT, ORDINARY]) {
  const env = { SANDPLANE__RUNNER__BACKEND: "nsjail", SANDPLANE__RUNNER__CGROUPS: `${!ordinary}` };
  conformance({
    name: `nsjail under ${name}`,
    skip: MISSING || (needsRoot && !IS_ROOT && "the tests are not run as root"),
    start: ({ addRunner }) => addRunner({ ordinary, env }),
    expects: {
      isolation: "nsjail",
      enforcement: enforcedBy(enforcement),
      features: ["writableRoot", "readOnlyWorkspace", "mounts", ...(ordinary ? [] : ["root"])],
    },
  });
}
