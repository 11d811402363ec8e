import { DELEGATED, delegateCgroup, ORDINARY, ROOT } from "../runner/modes.ts";
import { IS_ROOT } from "../support/runner.ts";
import { conformance, enforcedBy } from "./index.ts";

for (const { name, enforcement, ordinary, delegated, needsRoot } of [ROOT, ORDINARY, DELEGATED]) {
  let cgroup: ReturnType<typeof delegateCgroup> | undefined;
  conformance({
    name: `bubblewrap under ${name}`,
    skip: needsRoot && !IS_ROOT && "the tests are not run as root",
    start({ addRunner }) {
      cgroup = delegated && delegateCgroup();
      const env = {
        SANDPLANE__RUNNER__BACKEND: "bubblewrap",
        SANDPLANE__RUNNER__CGROUPS: `${enforcement === "kernel"}`,
      };
      return addRunner({ ordinary, wrapper: cgroup?.wrapper, env });
    },
    stop: () => cgroup?.remove(),
    expects: {
      isolation: "bubblewrap",
      enforcement: enforcedBy(enforcement, ordinary ? "watchdog" : "kernel"),
      features: ["mounts", "readOnlyWorkspace", "writableRoot", ...(ordinary ? [] : ["root"])],
    },
    // A delegated cgroup changes nothing else.
    ...(delegated && { areas: ["limits", "pause", "cleanUp"] }),
  });
}
