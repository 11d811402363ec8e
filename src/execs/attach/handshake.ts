import { ATTACH_PROTOCOL, TOKEN_PROTOCOL } from "../../../protocol/attach.ts";
import { toText } from "../../../protocol/bytes.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { Route } from "../../http/route.ts";

const PROTOCOLS = "sec-websocket-protocol";

function protocolsOf(request: Request): string[] {
  return request.headers.get(PROTOCOLS)?.match(/[^\s,]+/g) ?? [];
}

function authorized(request: Request, encodedToken: string): Request {
  const headers = new Headers(request.headers);
  try {
    headers.set("authorization", `Bearer ${toText(Uint8Array.fromBase64(encodedToken, { alphabet: "base64url" }))}`);
  } catch {
    throw new SandplaneError("unauthorized", `the subprotocol ${TOKEN_PROTOCOL} must end in a token in base64url`);
  }
  return new Request(request, { headers });
}

/** Lets a route take its token as a subprotocol, which is the only header that a browser's WebSocket can set. */
export function withTokenProtocol(route: Route): Route {
  return {
    ...route,
    handle: async (context) => {
      const offered = protocolsOf(context.req.raw).find((name) => name.startsWith(TOKEN_PROTOCOL));
      if (offered) context.req.raw = authorized(context.req.raw, offered.slice(TOKEN_PROTOCOL.length));
      return route.handle(context);
    },
  };
}

/** The headers that accept the upgrade. Throws if the request is not one. */
export function upgradeHeaders(request: Request): Record<string, string> {
  if (request.headers.get("upgrade")?.toLowerCase() !== "websocket") {
    throw new SandplaneError("invalid", "upgrade: this route opens a WebSocket", { field: "upgrade" });
  }
  const offered = protocolsOf(request);
  if (offered.length > 0 && !offered.includes(ATTACH_PROTOCOL)) {
    throw new SandplaneError("invalid", `${PROTOCOLS}: must include ${ATTACH_PROTOCOL}`, { field: PROTOCOLS });
  }
  // Compression would slow every keystroke and spend cpu time. Workerd turns it on unless another extension is named.
  return { "sec-websocket-extensions": "identity", ...(offered.length > 0 && { [PROTOCOLS]: ATTACH_PROTOCOL }) };
}
