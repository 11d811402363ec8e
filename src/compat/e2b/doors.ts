import { SandplaneError } from "../../../protocol/errors.ts";
import { apiToken } from "../../access/credentials.ts";
import { type PassKind, sandboxOfPass, sandboxPass } from "../../access/passes.ts";
import type { HttpContext } from "../../http/enter.ts";
import { retryHeaders } from "../../http/retry.ts";
import type { Door } from "../door.ts";
import { awayMessage, isAway } from "./api/away.ts";

function required({ req }: HttpContext, header: string): string {
  const value = req.header(header);
  if (!value || value.length > 512) throw new SandplaneError("unauthorized", `send a token as the header ${header}`);
  return value;
}

/** E2B's errors have their status as a numeric code. */
export function e2bError(code: number, message: string, headers: HeadersInit = {}): Response {
  return Response.json({ code, message }, { status: code, headers });
}

/** For plain HTTP calls into a sandbox. */
export function sandboxRefusal(error: SandplaneError): Response {
  if (isAway(error)) return e2bError(502, awayMessage(error));
  return e2bError(error.code === "conflict" && error.details.errno ? 400 : error.status, error.message);
}

/** E2B's REST API. */
export const API_DOOR: Door = {
  name: "e2b",
  credential: (context) => apiToken(context.env, required(context, "X-API-KEY")),
  sandboxId: ({ req }) => req.param("id"),
  refusal: (error) => e2bError(error.status, error.message, retryHeaders(error)),
};

/** What E2B serves from inside a sandbox. Each of its protocols tells errors in its own way. */
export function sandboxDoor(refusal: Door["refusal"], kind: PassKind = "spe"): Door {
  const header = kind === "spe" ? "X-Access-Token" : "E2B-Traffic-Access-Token";
  return {
    name: "e2b",
    credential: (context) => sandboxPass(context.env, kind, required(context, header)),
    sandboxId: ({ req }) => req.header("E2b-Sandbox-Id") ?? sandboxOfPass(req.header(header) ?? ""),
    refusal,
  };
}
