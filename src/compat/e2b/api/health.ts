import { hasCode } from "../../../../protocol/errors.ts";
import { RunnerClient } from "../../../hub/client.ts";
import { rememberedAddress } from "../../../sandboxes/lookup.ts";
import { liveSandbox } from "../../../sandboxes/start.ts";
import { doorRoute } from "../../door.ts";
import { sandboxDoor, sandboxRefusal } from "../doors.ts";
import { autoResuming } from "./away.ts";

const DOOR = sandboxDoor(sandboxRefusal);

export const e2bHealthRoute = doorRoute(
  DOOR,
  { method: "get", path: "/health", scope: "read", action: "sandbox.get", kind: "look", status: 204 },
  async ({ caller, sandboxId: id }) => {
    const { runnerId } = rememberedAddress(caller, id) ?? (await liveSandbox(caller, id));
    const runner = new RunnerClient(caller.env, runnerId, caller.signal);
    await autoResuming(caller, id, () => runner.request("sandbox.touch", { id, orPaused: false })).catch((error) => {
      // The next call starts it again.
      if (!hasCode(error, "sandbox_stopped")) throw error;
    });
  },
);
