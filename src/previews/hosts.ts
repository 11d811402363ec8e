import { SandplaneError } from "../../protocol/errors.ts";
import { type PortRef, PREVIEW_DOMAIN } from "../../protocol/ports.ts";
import type { Env } from "../env.ts";

const PREVIEW_LABEL = /(?:^|\.)\d+-sb[a-z\d]{23}(?:\.|$)/;
const PREVIEW_HOST = /^([1-9]\d{0,4})-(sb[a-z\d]{23})\.(.+?)\.?$/;
const LOOPBACK = /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

/** The origin that previews' hosts are beneath. What the setting leaves out is as in `at`, the request's own URL. */
export function parentOf(env: Env, at: URL): URL {
  const setting = env.PREVIEW_DOMAIN?.trim();
  if (!setting && !LOOPBACK.test(at.hostname))
    throw new SandplaneError("not_supported", "previews are not set up: give the control plane a PREVIEW_DOMAIN");
  const [, scheme, name, port = scheme ? "" : at.port] = PREVIEW_DOMAIN.exec(setting || "localhost") ?? [];
  const parent = name && URL.parse(`${scheme ?? at.protocol}//${name}:${port}`);
  if (parent) return parent;
  throw new SandplaneError("not_supported", "PREVIEW_DOMAIN must be a name such as example.com, or an origin");
}

export function previewOrigin(env: Env, at: URL, { port, sandboxId }: PortRef): string {
  const { protocol, host } = parentOf(env, at);
  return `${protocol}//${port}-${sandboxId}.${host}`;
}

/** Whatever the domain, so that no mistake in a setting or a route can put the API on a preview's host. */
export function isPreviewHost({ hostname }: URL): boolean {
  return PREVIEW_LABEL.test(hostname);
}

/** The port that a host name stands for. */
export function portAt(env: Env, at: URL, hostname = at.hostname): PortRef | undefined {
  const [, port, sandboxId, domain] = PREVIEW_HOST.exec(hostname) ?? [];
  if (!sandboxId || Number(port) > 65_535 || domain !== parentOf(env, at).hostname) return undefined;
  return { sandboxId, port: Number(port) };
}
