import { enforcedBy } from "../conformance/index.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "Docker, with an ordinary user's daemon",
  kind: "docker",
  ordinary: true,
  expects: {
    isolation: "docker",
    enforcement: enforcedBy("kernel", "watchdog"),
    features: ["mounts", "readOnlyWorkspace", "writableRoot"],
  },
});
