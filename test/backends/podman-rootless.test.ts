import { chownSync, statSync } from "node:fs";
import { join } from "node:path";
import { enforcedBy } from "../conformance/index.ts";
import { ORDINARY_UID } from "../support/runner.ts";
import { engineConformance } from "./engine/suite.ts";

engineConformance({
  name: "rootless Podman",
  kind: "rootless-podman",
  ordinary: true,
  // The other areas are the guest's work, and the same as on Podman with root.
  areas: ["images", "root", "limits", "isolation", "mounts", "cleanUp"],
  expects: {
    isolation: "podman",
    // The private engine's user has no cgroup of its own.
    enforcement: enforcedBy("watchdog"),
    features: ["mounts", "readOnlyWorkspace", "root", "writableRoot"],
  },
  more(it) {
    it("gives what a sandbox writes in a mount to the folder's owner", async ({ create, source, expect }) => {
      chownSync(source, ORDINARY_UID, ORDINARY_UID);
      const box = await create({ mounts: [{ path: source, target: "data", mode: "rw" }] });
      expect(await box.sh("touch data/new; stat -c %U data")).toBe("user\n");
      expect(statSync(join(source, "new"))).toMatchObject({ uid: ORDINARY_UID, gid: ORDINARY_UID });
    });

    it("lets root replace no folder that holds a mount point", async ({ create, source, expect }) => {
      const box = await create({
        profile: "workstation",
        network: "off",
        mounts: [{ path: source, target: "/mnt/a/b" }],
      });
      const { stderr } = await box.exec(
        "for f in /run /home /home/user /mnt; do mv $f $f.away; done; mkdir /home/kept",
        {
          user: "root",
        },
      );
      expect(stderr.match(/Device or resource busy/g)).toHaveLength(4);
      await box.to("stop");
      expect(await box.sh("ls /home")).toBe("kept\nuser\n");
    });
  },
});
