import { type ComponentType, lazy } from "react";
import type { Scope } from "../../client/sdk/index.ts";
import { Approvals } from "../views/approvals/index.tsx";
import { Audit } from "../views/audit/index.tsx";
import { Profiles } from "../views/profiles/index.tsx";
import { Runners } from "../views/runners/index.tsx";
import { Sandboxes } from "../views/sandboxes/index.tsx";
import { Secrets } from "../views/secrets/index.tsx";
import { Tenants } from "../views/tenants/index.tsx";
import { Tokens } from "../views/tokens/index.tsx";

// These bring the charts, the terminal and the schemas' renderer.
const Overview = lazy(async () => ({ default: (await import("../views/overview/index.tsx")).Overview }));
export const SandboxPage = lazy(async () => ({ default: (await import("../views/sandbox/index.tsx")).SandboxPage }));
export const Reference = lazy(async () => ({ default: (await import("../views/reference/index.tsx")).Reference }));

export interface View {
  title: string;
  path: string;
  Content: ComponentType;
  scope?: Scope;
  /** It is about the whole tenant, which a token bound to a sandbox cannot see. */
  wide?: boolean;
  /** A path on a grid of 24. */
  icon: string;
}

export const VIEWS: View[] = [
  { title: "Overview", path: "/", Content: Overview, scope: "read", wide: true, icon: "M3 12h4l3-8 4 16 3-8h4" },
  {
    title: "Sandboxes",
    path: "/sandboxes",
    Content: Sandboxes,
    scope: "read",
    icon: "M12 3l8 4v10l-8 4-8-4V7zM4 7l8 4 8-4M12 11v10",
  },
  {
    title: "Approvals",
    path: "/approvals",
    Content: Approvals,
    scope: "approvals",
    icon: "M4 4h16v16H4zM8 12l3 3 5-6",
  },
  {
    title: "Runners",
    path: "/runners",
    Content: Runners,
    wide: true,
    scope: "read",
    icon: "M3 4h18v7H3zM3 14h18v7H3zM7 7.5h1M7 17.5h1",
  },
  { title: "Tokens", path: "/tokens", Content: Tokens, scope: "tokens", icon: "M11 12a4 4 0 1 0 0 .1h10v4M17 12v3" },
  {
    title: "Tenants",
    path: "/tenants",
    Content: Tenants,
    scope: "admin",
    icon: "M4 21V4h10v17M14 10h6v11M2 21h20M8 9h2M8 14h2",
  },
  {
    title: "Profiles",
    path: "/profiles",
    Content: Profiles,
    wide: true,
    scope: "read",
    icon: "M4 7h16M4 17h16M9 4v6M15 14v6",
  },
  {
    title: "Secrets",
    path: "/secrets",
    Content: Secrets,
    scope: "manage",
    icon: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  },
  { title: "Audit", path: "/audit", Content: Audit, scope: "manage", icon: "M5 3h14v18H5zM9 8h6M9 12h6M9 16h3" },
  { title: "API", path: "/reference", Content: Reference, icon: "M8 7l-5 5 5 5M16 7l5 5-5 5" },
];
