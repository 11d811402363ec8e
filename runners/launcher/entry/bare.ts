import { closeSync, readlinkSync, readSync, writeSync } from "node:fs";
import { HOSTNAME } from "../../../protocol/guest.ts";
import { LAUNCH_FDS } from "../../../protocol/launcher.ts";
import { check, cString, libc } from "../../linux/libc.ts";
import { calls } from "../calls.ts";
import { closing } from "../mounts.ts";
import { enterMountNamespace } from "../stage.ts";

const [AF_INET, SOCK_DGRAM, SIOCSIFFLAGS, IFF_UP] = [2, 2, 0x8914, 1];
const INTERFACE_REQUEST = { bytes: 40, flags: 16 };

function awaitIdMaps(): void {
  // `/proc` is still the launcher's, so it gives the pid that the launcher knows.
  writeSync(LAUNCH_FDS.info, `{"child-pid": ${readlinkSync("/proc/self")}}\n`);
  closeSync(LAUNCH_FDS.info);
  closing(LAUNCH_FDS.gate, (gate) => readSync(gate, new Uint8Array(1)));
}

function raiseLoopback(): void {
  const request = Buffer.alloc(INTERFACE_REQUEST.bytes);
  request.write("lo");
  request.writeUInt16LE(IFF_UP, INTERFACE_REQUEST.flags);
  closing(check(calls.socket(AF_INET, SOCK_DGRAM, 0), "making a socket"), (socket) =>
    check(libc.ioctl(socket, SIOCSIFFLAGS, request), "bringing up loopback"),
  );
}

/** Does what bubblewrap would have. The parent stays out of the mount namespace, so it holds none of the mounts. */
export function finishNamespaces(): void {
  awaitIdMaps();
  enterMountNamespace();
  check(calls.sethostname(cString(HOSTNAME), HOSTNAME.length), "setting the host name");
  raiseLoopback();
}
