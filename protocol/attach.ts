// The attach WebSocket, as `docs/interactive.md` describes it. No schema lives here, so that the SDK can import it.
import type { ExecSummary } from "./api/execs.ts";
import type { ErrorBody } from "./errors.ts";

export const ATTACH_PROTOCOL = "sandplane.v1";
/** Followed by the token in unpadded base64url, since a subprotocol's name cannot hold every character. */
export const TOKEN_PROTOCOL = "sandplane.token.";

export const ATTACH = {
  /** Each way, this much may be unacknowledged. */
  windowBytes: 1024 * 1024,
  /** Output also waits while this many messages are unacknowledged. */
  windowMessages: 1024,
  textLength: 1024,
  /** Resizes and signals that have no answer yet. */
  openRequests: 32,
  heartbeatMs: 5000,
} as const;

export const AttachClose = { ended: 1000, reconnect: 4000, failed: 4001 } as const;

export type ServerMessage =
  | { type: "ack"; stdin: number }
  | { type: "stdin_closed"; error: ErrorBody }
  | { type: "answer"; id: number; error?: ErrorBody }
  | { type: "heartbeat" }
  | { type: "end"; exec: ExecSummary }
  | { type: "error"; error: ErrorBody };
