// Checks that need no sandbox.
import { hasCode } from "../../../protocol/errors.ts";
import { PROTOCOL_VERSION } from "../../../protocol/link.ts";
import { type Check, expectSame, Verdict } from "./check.ts";
import { contact, isLoopback } from "./contact.ts";

const D1_FIX = "Bind a D1 database as DB, as `sandplane deploy` does. `wrangler tail` shows the Worker's errors.";

export const PLANE_CHECKS: Check[] = [
  {
    name: "reachable",
    fix: "Check the address, and that the control plane and any proxy are running.",
    async run({ url, signal }) {
      await contact(url, signal);
      return "a Sandplane API answers";
    },
  },
  {
    name: "tls",
    needs: "reachable",
    fix: "Put it behind TLS, and use its https address: see docs/deploying.md.",
    async run({ url }) {
      const { protocol, hostname } = new URL(url);
      if (protocol === "https:") {
        if (process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0") return "the certificate is trusted";
        throw new Verdict("warning", "the certificate was not checked", "Unset NODE_TLS_REJECT_UNAUTHORIZED.");
      }
      if (isLoopback(hostname)) return "not needed on loopback";
      throw new Verdict("warning", "tokens and output cross the network in the clear");
    },
  },
  {
    name: "protocol",
    needs: "reachable",
    fix: "Upgrade the older side. Runners must speak the control plane's protocol.",
    async run({ url, signal }) {
      const { headers } = await fetch(`${url}/openapi.json`, { method: "HEAD", redirect: "manual", signal });
      const spoken = headers.get("sandplane-protocol") ?? "an older one";
      if (spoken === `${PROTOCOL_VERSION}`) return `version ${spoken}, as here`;
      throw new Error(`this installation speaks protocol ${PROTOCOL_VERSION}, and the control plane ${spoken}`);
    },
  },
  {
    name: "dashboard",
    needs: "reachable",
    fix: "Deploy again with `sandplane deploy`, which uploads the assets. A proxy must pass every path.",
    async run({ url, signal }) {
      const { status } = await fetch(`${url}/`, { method: "HEAD", redirect: "manual", signal });
      expectSame("the page's status", status, 200);
      return "it is served";
    },
  },
  {
    name: "token",
    needs: "reachable",
    fix: "Set SANDPLANE_TOKEN to the ADMIN_TOKEN, or give --base. A proxy must pass the Authorization header.",
    async run({ plane, token, signal }) {
      if (!token) throw new Error("there is no token for this address");
      await plane.runners
        .list({ signal })
        .first()
        .catch((error) => {
          throw new Verdict("failed", error.message, hasCode(error, "internal") ? D1_FIX : undefined);
        });
      return "it is accepted";
    },
  },
  {
    name: "d1",
    needs: "token",
    fix: D1_FIX,
    async run({ plane, name, signal, undo }) {
      undo(`the profile ${name}`, ({ profiles }) => profiles.delete(name));
      await plane.profiles.put(name, { signal });
      await plane.profiles.get(name, { signal });
      return "a row was written and read";
    },
  },
  {
    name: "secrets-key",
    needs: "token",
    fix: "Run `sandplane deploy` again, which adds a SECRETS_KEY if the Worker has none.",
    async run({ plane, name, signal, undo }) {
      undo(`the secret ${name}`, ({ secrets }) => secrets.delete(name));
      await plane.secrets.put(name, { value: crypto.randomUUID(), signal });
      return "a secret was stored";
    },
  },
  {
    name: "runners",
    needs: "token",
    fix: "Add one with `sandplane runners create`, or read the log of one that is away. A proxy must pass WebSockets.",
    async run({ plane, signal }) {
      const all = await plane.runners.list({ signal }).all();
      const away = all.filter(({ state }) => state !== "online");
      const count = `${all.length - away.length} of ${all.length} online`;
      if (away.length === all.length) throw new Error(count);
      if (away.length === 0) return count;
      const some = away.slice(0, 5).map(({ name, state }) => `${name} is ${state}`);
      throw new Verdict("warning", `${count}: ${some.join(", ")}`);
    },
  },
];
