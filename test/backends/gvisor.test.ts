import { enforcedBy } from "../conformance/index.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "gVisor under Docker",
  kind: "docker",
  // The name says nothing of what the runtime is.
  runtime: "other",
  expects: {
    isolation: "gvisor",
    enforcement: { ...enforcedBy("watchdog"), cpus: "kernel" },
    features: ["readOnlyWorkspace", "writableRoot"],
  },
});
