// Pid 1 of every isolated sandbox. It starts as little as it can before it listens, because a cold create waits for that.

import { openSync, writeSync } from "node:fs";
import { GUEST_PATHS, GUEST_READY, GUEST_SOCKET, type GuestMethods } from "../../protocol/guest.ts";
import { serveWith } from "../../protocol/peer.ts";
import { libc } from "../linux/libc.ts";
import { archiveMethods } from "./archive/methods.ts";
import { boot } from "./boot.ts";
import { CgroupTrees } from "./cgroup-trees.ts";
import { codeMethods } from "./code/methods.ts";
import { brief, settleIn } from "./container.ts";
import type { GuestContext } from "./context.ts";
import { watchDisk } from "./disk.ts";
import { editMethods } from "./edit/methods.ts";
import { execMethods } from "./exec-methods.ts";
import { Execs } from "./execs.ts";
import { fileMethods } from "./files/methods.ts";
import { Freezer } from "./freezer.ts";
import { adaptToGvisor } from "./gvisor.ts";
import { harden, takeMount } from "./harden.ts";
import { MarkedTrees } from "./marked-trees.ts";
import { networkMethods } from "./network/methods.ts";
import { portMethods } from "./ports.ts";
import { listen } from "./server.ts";
import { tunnelMethods } from "./tunnel.ts";
import { usageMethods } from "./usage.ts";

if (brief?.gvisor) adaptToGvisor();
if (brief) settleIn(brief);
const socket = `${takeMount(boot.folders?.socket ?? GUEST_PATHS.socket)}/${GUEST_SOCKET}`;
const trees = boot.cgroups ? new CgroupTrees(boot.cgroups) : new MarkedTrees();
harden();
const context: GuestContext = { freezer: new Freezer(trees), limits: undefined };
const execs = new Execs(trees, context.freezer);
watchDisk(boot, context);

// The daemon may be another user than a container's root. It takes the socket out of reach before any exec.
if (brief) process.umask(0);
listen(
  socket,
  serveWith<GuestMethods>({
    "guest.configure": ({ limits, keep, paused = false }) => {
      context.limits = limits;
      trees.setLimits(limits);
      execs.forgetExcept(keep);
      return context.freezer.setPaused(paused).then(() => null);
    },
    "guest.quietMs": () => execs.quietMs(),
    "guest.exit": () => process.exit(0),
    "guest.setPaused": ({ paused }) => context.freezer.setPaused(paused).then(() => null),
    ...execMethods(execs),
    ...codeMethods(execs, context.freezer),
    ...fileMethods(context),
    ...editMethods(context),
    ...archiveMethods(context),
    ...tunnelMethods(context),
    ...networkMethods(context),
    ...portMethods(context),
    ...usageMethods(context),
  }),
);
process.umask(0o022);

writeSync(1, GUEST_READY);
// Nothing that leads to the host stays open.
const nowhere = openSync("/dev/null", "w");
for (const fd of [1, 2]) libc.dup2(nowhere, fd);
