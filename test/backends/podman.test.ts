import { enforcedBy } from "../conformance/index.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "Podman, with a root daemon",
  kind: "podman",
  expects: {
    isolation: "podman",
    enforcement: enforcedBy("kernel", "watchdog"),
    features: ["mounts", "readOnlyWorkspace", "writableRoot"],
  },
});
