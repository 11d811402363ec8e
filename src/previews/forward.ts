import type { ForwardQuery } from "../../protocol/api/previews.ts";
import { withDeadline } from "../../protocol/async.ts";
import { type Call, relay } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { serveWith } from "../../protocol/peer.ts";
import { type ForwardMethods, MARK, PORT_LIMITS, type PortRef } from "../../protocol/ports.ts";
import { TunnelChannel } from "../../protocol/tunnel.ts";
import type { Caller } from "../access/caller.ts";
import { needsApproval, requireApproval } from "../approvals/gate.ts";
import { disclose, isoTime } from "../db/database.ts";
import { peerOn } from "../hub/socket.ts";
import { connect } from "./connect.ts";
import { requirePorts } from "./previews.ts";

/** Throws unless the caller may connect. Returns when its approval ends, if it needs one. */
export async function allowForward(
  caller: Caller,
  { sandboxId, port }: PortRef,
  { until }: ForwardQuery,
): Promise<number | undefined> {
  await requirePorts(caller, sandboxId);
  if (!(await needsApproval(caller, sandboxId))) return undefined;
  const latest = Date.now() + PORT_LIMITS.approvedForwardMs;
  if (until !== undefined && (until <= Date.now() || until > latest)) {
    const message = `until: an approved forward must end after now, and by ${isoTime(latest)}`;
    throw new SandplaneError("invalid", message, { field: "until" });
  }
  const request = { port, ...(until && { until: isoTime(until) }) };
  await requireApproval(caller, sandboxId, { action: "port.forward", request, repeatKey: until?.toString() });
  return until ?? latest;
}

async function carry(caller: Caller, target: PortRef, call: Call, until: number | undefined): Promise<unknown> {
  const connection = await connect(caller, "port.connect", target);
  call.onClose(() => connection.cancel());
  await call.send(TunnelChannel.opened, MARK);
  const carried = relay(call, connection);
  const ended = (): Error => new SandplaneError("forbidden", "the forward's approval has ended");
  return until ? withDeadline(carried, until - Date.now(), ended) : carried;
}

/** Returns the client's end of a WebSocket, on which it makes the one call that carries its connection. */
export function openForward(caller: Caller, target: PortRef, until: number | undefined): WebSocket {
  const { 0: theirs, 1: ours } = new WebSocketPair();
  const closed = Promise.withResolvers<void>();
  let used = false;
  const serve = serveWith<ForwardMethods>({
    connect: async (_, call) => {
      // Each connection is a request of its own, which is what approvals, the audit log and the request rate count.
      if (used) throw new SandplaneError("invalid", "a forward's socket carries one connection");
      used = true;
      await carry(caller, target, call, until).catch((error) => Promise.reject(disclose(error)));
      return null;
    },
  });
  // Text only keeps the socket from looking idle.
  ours.addEventListener("message", (event) => typeof event.data === "string" && event.stopImmediatePropagation());
  const credit = { bytes: LIMITS.workerCreditBytes };
  const peer = peerOn(ours, { side: "listener", serve, maxCalls: 1, credit, onClose: closed.resolve });
  caller.waitUntil(caller.lease.during(closed.promise).catch((error) => peer.close(disclose(error).message)));
  return theirs;
}
