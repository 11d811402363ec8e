// What crosses between a visitor and an app. It is pure.
import { TOKEN_PROTOCOL } from "../../protocol/attach.ts";
import type { ResponseHead } from "../../protocol/ports.ts";

export const TOKEN_HEADERS = ["sandplane-preview-token", "e2b-traffic-access-token"];
const COOKIE = "sandplane-preview";

const HOP_BY_HOP = /^(?:connection|keep-alive|proxy-.*|te|trailers?|transfer-encoding|upgrade|http2-settings)$/;
/** The last two are an edge's, and may hold a login of Cloudflare Access. */
const NOT_FOR_APP = /^(?:expect|forwarded|x-real-ip|sec-websocket-(?:key|version|extensions)|x-forwarded-.*|cf-.*)$/;
/** These would act on the whole domain, or speak for the edge or for us. */
const NOT_FOR_VISITOR =
  /^(?:clear-site-data|alt-svc|sec-websocket-(?:accept|extensions)|sandplane-error|(?:cloudflare-)?cdn-cache-control)$/;
const OUR_SECRET = /(?:sp[a-z]?|e2b)_[\da-f]{48}/;
const OUR_COOKIE = new RegExp(`^[\\s=]*(?:(?:__Host-)?${COOKIE}|CF_Authorization)\\s*(?:=|$)`, "i");

/** Over HTTPS, the prefix keeps a script on a sibling host from setting it. */
export function cookieName(origin: string): string {
  return origin.startsWith("https:") ? `__Host-${COOKIE}` : COOKIE;
}

function listed(value: string | null, separator = ","): string[] {
  return (value ?? "")
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);
}

export function headersForApp(given: Headers, origin: string, port: number, adminSecret: string): Headers {
  const secret = (text: string): boolean => OUR_SECRET.test(text) || text.includes(adminSecret);
  const without = (value: string, separator: string, ours: (part: string) => boolean): string =>
    listed(value, separator)
      .filter((part) => !ours(part) && !secret(part))
      .join(`${separator} `);
  const dropped = [...TOKEN_HEADERS, ...listed(given.get("connection")).map((name) => name.toLowerCase())];
  const headers = new Headers();
  for (const [name, whole] of given) {
    if (HOP_BY_HOP.test(name) || NOT_FOR_APP.test(name) || dropped.includes(name)) continue;
    let value = whole;
    if (name === "cookie") value = without(whole, ";", (part) => OUR_COOKIE.test(part));
    if (name === "sec-websocket-protocol") value = without(whole, ",", (part) => part.startsWith(TOKEN_PROTOCOL));
    if ((value || !whole) && !secret(value)) headers.append(name, value);
  }
  const { host, protocol } = new URL(origin);
  // Development servers refuse any host that they were not told of.
  headers.set("host", `localhost:${port}`);
  headers.set("x-forwarded-host", host);
  headers.set("x-forwarded-proto", protocol.slice(0, -1));
  const address = given.get("cf-connecting-ip");
  if (address) headers.set("x-forwarded-for", address);
  return headers;
}

function hostOnly(cookie: string): string {
  return cookie
    .split(";")
    .filter((part, at) => at === 0 || !/^\s*domain\s*(?:=|$)/i.test(part))
    .join(";");
}

export function headersForVisitor(
  given: ResponseHead["headers"],
  origin: string,
  port: number,
  isPrivate: boolean,
): Headers {
  const ownAddress = new RegExp(`^https?://(?:localhost|127\\.0\\.0\\.1|\\[::1\\]):${port}(?=[/?#]|$)`, "i");
  const headers = new Headers();
  for (const [written, value] of given) {
    const name = written.toLowerCase();
    if (HOP_BY_HOP.test(name) || NOT_FOR_VISITOR.test(name)) continue;
    if (name === "location") headers.append(name, value.replace(ownAddress, origin));
    else if (name !== "set-cookie") headers.append(name, value);
    else if (!OUR_COOKIE.test(value)) headers.append(name, hostOnly(value));
  }
  const caching = listed(headers.get("cache-control")).filter(
    (part) => !isPrivate || !/^(public|s-maxage)/i.test(part),
  );
  // Without no-transform the edge compresses a body, and so holds it back.
  headers.set(
    "cache-control",
    [...new Set([...caching, ...(isPrivate ? ["private"] : []), "no-transform"])].join(", "),
  );
  // It turns off `document.domain`, by which sibling hosts could become one origin.
  headers.set("origin-agent-cluster", "?1");
  return headers;
}
