// The runner's agent in the service's sandbox. It runs as root, on the guest's runtime, for one task.
import { chownSync, mkdirSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { messageOf } from "../../../../protocol/errors.ts";
import { ARTIFACTS, GUEST_READY, MOUNTS, USER, WORKSPACE } from "../../../../protocol/guest.ts";
import { Peer, serveWith } from "../../../../protocol/peer.ts";
import { endGuest, startGuest } from "../../host/guest-process.ts";
import { findByArgument, killAndWait } from "../../processes.ts";
import { type FolderMethods, folderMethods } from "../sync/wire.ts";
import { REMOTE_SOCKET, type Task } from "./layout.ts";

const TAG = "sandplane-remote-guest";
const [task, ...args] = process.argv.slice(2);

/** The SDK hands over a command's output as text. */
function send(bytes: Uint8Array): void {
  process.stdout.write(`${Buffer.from(bytes).toString("base64")}\n`);
}

function handOver(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
    chownSync(path, USER.id, USER.id);
  } catch (error) {
    // Only a sandbox with mounts or artifacts needs the others, and its sync then says what is wrong.
    if (path === WORKSPACE || path === USER.home) throw error;
  }
}

const TASKS: Record<Task, () => Promise<unknown>> = {
  async start() {
    await endGuest(TAG);
    rmSync(REMOTE_SOCKET, { force: true });
    for (const path of [WORKSPACE, USER.home, MOUNTS, ARTIFACTS]) handOver(path);
    await startGuest(args, TAG);
  },

  stop: () => endGuest(TAG),

  link: () =>
    new Promise((resolve, reject) => {
      const socket = connect(REMOTE_SOCKET, () => process.stdout.write(`\n${GUEST_READY}`));
      process.stdin.pipe(socket.on("data", send).on("error", reject).on("close", resolve));
    }),

  async "serve-folders"() {
    const earlier = findByArgument("serve-folders").filter(({ pid }) => pid !== process.pid && pid !== process.ppid);
    await Promise.all(earlier.map(killAndWait));
    // It has the user's rights to files, but the user cannot signal it.
    process.setgroups?.([]);
    process.setegid?.(USER.id);
    process.seteuid?.(USER.id);
    await new Promise((close) => {
      const peer = new Peer({ side: "listener", serve: serveWith<FolderMethods>(folderMethods), send, close });
      process.stdin.on("data", (bytes: Buffer) => peer.receive(bytes)).on("end", close);
      process.stdout.write(`\n${GUEST_READY}`);
    });
  },
};

TASKS[task as Task]().then(
  () => process.exit(0),
  (error) => process.stderr.write(messageOf(error), () => process.exit(1)),
);
