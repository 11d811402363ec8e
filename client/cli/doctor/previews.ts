import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { hasCode } from "../../../protocol/errors.ts";
import { type SandboxCheck, Verdict } from "./check.ts";
import { isLoopback, unreachable } from "./contact.ts";

const SET_UP = "Give --preview-domain to `sandplane deploy` or `sandplane up`: see docs/previews.md.";

export const PREVIEWS_CHECK: SandboxCheck = {
  name: "previews",
  fix: "Route the wildcard host to the control plane, with its Host header unchanged.",
  async run({ url, sandbox, signal }) {
    const preview = await sandbox.previews.create(3000, { expiresInMs: 60_000, signal }).catch((error) => {
      throw hasCode(error, "not_supported") ? new Verdict("warning", error.message, SET_UP) : error;
    });
    const [api, link] = [new URL(url), new URL(preview.url)];
    const wildcard = link.hostname.replace(/^[^.]+/, "*");
    if (api.protocol === "https:" && link.protocol !== "https:") {
      const fix = "Behind a proxy, give --preview-domain as an origin, such as https://previews.example.";
      throw new Verdict("failed", `links to ${wildcard} are plain http`, fix);
    }
    if (isLoopback(link.hostname) && !isLoopback(api.hostname))
      throw new Verdict("failed", `links lead to ${wildcard}`, `Have the proxy pass the Host header. ${SET_UP}`);
    // Browsers resolve every name under localhost themselves, and many resolvers do not.
    const hostname = isLoopback(link.hostname) ? api.hostname.replace(/[[\]]/g, "") : link.hostname;
    const request = (link.protocol === "https:" ? https : http).get(link, {
      hostname,
      headers: { host: link.host },
      signal,
    });
    const [response] = (await once(request, "response").catch((error) => {
      throw unreachable(error, {
        dns: `Add a DNS record for ${wildcard}. On Cloudflare it must be proxied.`,
        tls: `Serve a certificate for ${wildcard}. Cloudflare's free one covers one label beneath the zone.`,
      });
    })) as [http.IncomingMessage];
    response.destroy();
    // Nothing listens on the port, which only the sandbox itself can have found out.
    if (response.headers["sandplane-error"] === "conflict") return `${wildcard} reaches the sandbox`;
    throw new Error(`${wildcard} answered HTTP ${response.statusCode}, and not from the sandbox`);
  },
};
