// Pid 1 of every sandbox. It starts as little as it can before it listens, because a cold create waits for that.
import { openSync, writeSync } from "node:fs";
import { SandplaneError } from "../../protocol/errors.ts";
import { GUEST_PATHS, GUEST_READY, GUEST_SOCKET, type GuestBoot, type GuestMethods } from "../../protocol/guest.ts";
import { serveWith } from "../../protocol/peer.ts";
import { libc } from "../linux/libc.ts";
import { CgroupTrees } from "./cgroup-trees.ts";
import { Execs } from "./execs.ts";
import { harden, takeMount } from "./harden.ts";
import { MarkedTrees } from "./marked-trees.ts";
import { listen } from "./server.ts";

const boot: GuestBoot = JSON.parse(Bun.argv[2] ?? "");
const socketFolder = takeMount(GUEST_PATHS.socket);
const trees = boot.cgroups ? new CgroupTrees(boot.cgroups) : new MarkedTrees();
harden();
const execs = new Execs(trees);

listen(
  `${socketFolder}/${GUEST_SOCKET}`,
  serveWith<GuestMethods>({
    "guest.configure": ({ limits, keep }) => {
      trees.setLimits(limits);
      execs.forgetExcept(keep);
      return null;
    },
    "guest.quietMs": () => execs.quietMs(),
    "exec.start": ({ id, process }, call) => execs.start(id, process, call),
    "exec.attach": async ({ id, from }, call) => (await execs.get(id)).sendTo(call, from),
    "exec.stdin": async ({ id, ...write }, call) => {
      const { stdin } = await execs.get(id);
      if (!stdin) throw new SandplaneError("conflict", "stdin is closed: start the exec with openStdin");
      await stdin.write(call, write);
      return null;
    },
    "exec.kill": async ({ id, signal, killId }) => {
      await execs.signal(id, signal, killId);
      return null;
    },
    "exec.forget": ({ ids }) => {
      execs.forget(ids);
      return null;
    },
  }),
);

writeSync(1, GUEST_READY);
// Nothing that leads to the host stays open.
const nowhere = openSync("/dev/null", "w");
for (const fd of [1, 2]) libc.dup2(nowhere, fd);
