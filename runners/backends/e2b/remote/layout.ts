import { GUEST_SOCKET } from "../../../../protocol/guest.ts";

/** Root's alone, in the service's sandbox. */
export const REMOTE_FOLDER = "/var/lib/sandplane";
export const REMOTE_SOCKET = `${REMOTE_FOLDER}/${GUEST_SOCKET}`;
export const AGENT_SCRIPT = "agent.js";

export type Task = "start" | "stop" | "link" | "serve-folders";
