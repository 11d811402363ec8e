import { SandplaneError } from "../../../protocol/errors.ts";
import { apiToken } from "../../access/credentials.ts";
import type { Door } from "../door.ts";

const HEADER = "x-rhema-token";

export const TOO_SLOW = new SandplaneError("source_failed", "the seed did not finish in 300 s");

/** The protocol has fewer statuses than we have. */
function statusOf(error: SandplaneError, path: string): number {
  if (error === TOO_SLOW) return 504;
  if (error.status === 404 && path.endsWith("/get")) return 404;
  if ([429, 503].includes(error.status)) return 503;
  return error.status < 500 ? 400 : 500;
}

export const RHEMA_DOOR = {
  name: "rhema",
  credential({ env, req }) {
    const token = req.header(HEADER);
    if (!token || token.length > 512) throw new SandplaneError("unauthorized", `send a token as the header ${HEADER}`);
    return apiToken(env, token);
  },
  sandboxId: () => undefined,
  refusal(error, { req }) {
    const headers = { "sandplane-error": error.code };
    if (error.status === 401) return Response.json({ error: "forbidden" }, { status: 401, headers });
    return Response.json({ error: error.message }, { status: statusOf(error, req.path), headers });
  },
} satisfies Door;
