import { enforcedBy } from "../conformance/index.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "gVisor under Docker",
  kind: "docker",
  // The name says nothing of what the runtime is.
  runtime: "other",
  skip: !process.env.SANDPLANE_TEST_GVISOR && "it is slow, so set SANDPLANE_TEST_GVISOR=1 to run it",
  // All are of Debian 12's runsc, 20221219.
  faults: {
    "makes it the controlling terminal, which signals a resize": "this gVisor has no job control",
    "runs an interactive shell, in which Ctrl-C ends only the job": "this gVisor has no job control",
    "can open a PTY and make it the controlling terminal": "this gVisor has no /dev/tty",
    "can look at files with ls and stat": "this gVisor refuses AT_NO_AUTOMOUNT, which coreutils 9.1 passes",
    "cannot see the guest's descriptors": "this gVisor shows every process's /proc/PID/fd",
  },
  expects: {
    isolation: "gvisor",
    enforcement: { ...enforcedBy("watchdog"), cpus: "kernel" },
    features: ["readOnlyWorkspace", "writableRoot"],
  },
});
