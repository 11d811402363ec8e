import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { connect } from "node:net";
import { dirname } from "node:path";
import { GUEST_SOCKET, type GuestMethods } from "../../protocol/guest.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Peer } from "../../protocol/peer.ts";
import type { Slot } from "../backends/slot.ts";
import { noteTraffic } from "./garbage.ts";

/** The link to one guest. A guest can only answer: it has no calls to make. */
export interface Guest {
  slot: Slot;
  peer: Peer<GuestMethods>;
  gone: Promise<unknown>;
}

export async function connectGuest(slot: Slot): Promise<Guest> {
  // A socket's path is limited to 107 bytes, which a base folder could pass.
  const folder = openSync(dirname(slot.socket), "r");
  const socket = connect(`/proc/self/fd/${folder}/${GUEST_SOCKET}`);
  await once(socket, "connect").finally(() => closeSync(folder));
  const gone = Promise.withResolvers<unknown>();
  const peer = new Peer<GuestMethods>({
    side: "dialer",
    // A local link needs little, and bytes that wait in a large window grow old and costly to collect.
    credit: { bytes: 2 * LIMITS.dataFrameBytes },
    send: (bytes) => socket.write(bytes),
    close: (reason) => {
      socket.destroy();
      gone.resolve(reason);
    },
  });
  socket.on("data", (bytes: Buffer) => {
    peer.receive(bytes);
    noteTraffic(bytes.length);
  });
  socket.on("error", (error) => peer.close(`the guest's socket failed: ${error.message}`));
  socket.on("close", () => peer.close("the guest has gone"));
  return { slot, peer, gone: gone.promise };
}
