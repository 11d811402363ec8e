import { enforcedBy } from "../conformance/index.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "rootless Podman",
  kind: "rootless-podman",
  ordinary: true,
  expects: {
    isolation: "podman",
    // The private engine's user has no cgroup of its own.
    enforcement: enforcedBy("watchdog"),
    features: ["mounts", "readOnlyWorkspace", "root", "writableRoot"],
  },
});
