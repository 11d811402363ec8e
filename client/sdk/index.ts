// Only types come from protocol/api, which keeps zod out of users' bundles.
export type { NewToken, Quota, Scope, Tenant, Token } from "../../protocol/api/access.ts";
export type { Page } from "../../protocol/api/common.ts";
export type { Exec, ExecEnd, ExecSummary, SignalName, StreamName } from "../../protocol/api/execs.ts";
export type { NewRunner, Runner } from "../../protocol/api/runners.ts";
export type { Sandbox, SandboxLimits, SandboxState } from "../../protocol/api/sandboxes.ts";
export { type ErrorCode, hasCode, SandplaneError } from "../../protocol/errors.ts";
export type { EventOptions, ExecEvent } from "./events.ts";
export type { EndedExec, ExecHandle, ResultOptions } from "./exec-handle.ts";
export type { Command, ExecOptions, StartOptions } from "./execs.ts";
export type { CallOptions } from "./http.ts";
export type { Listing, ListOptions } from "./listing.ts";
export type { OutputOptions } from "./output.ts";
export type { SandboxHandle } from "./sandbox-handle.ts";
export type { CreateOptions, SandboxFilter } from "./sandboxes.ts";
export { Sandplane } from "./sandplane.ts";
export type { SandplaneOptions } from "./settings.ts";
