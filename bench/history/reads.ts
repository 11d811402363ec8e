import { join } from "node:path";
import { BUSY, type D1 } from "./seed.ts";

export const RECORDING_WORKER = join(import.meta.dirname, "../../test/support/recording-worker.ts");

/** What a dashboard asks for. None of it may read more as the history grows. */
export const READS = [
  ...["self", "summary?range=hour", "summary?range=day", "summary?range=month", "events?follow=false"],
  ...["sandboxes", "sandboxes?state=paused", "sandboxes?state=deleted", "sandboxes?name=job-2"],
  ...["sandboxes?name=job-3&state=stopped", "sandboxes?label=team=team-2", `sandboxes?cursor=${BUSY}`],
  ...[`sandboxes/${BUSY}`, `sandboxes/${BUSY}/execs`, `sandboxes/${BUSY}/previews`],
  ...["approvals", "approvals?state=pending", "approvals?state=denied"],
  ...[`approvals?sandboxId=${BUSY}`, "audit", "audit?outcome=refused", "audit?actor=system"],
  ...["audit?action=sandbox.pause", `audit?sandboxId=${BUSY}`],
  ...["tokens", "tokens?tenantId=default", "tenants", "runners", "profiles", "secrets", "snapshots", "usage"],
];

/** These have no index, and read the tenant's rows until a page is full. One for labels would cost a row for each. */
export const SCANS = ["sandboxes?label=job=2", "approvals?state=expired"];

export interface Plane {
  url: string;
  token: string;
  db: D1;
}

export async function get({ url, token }: Plane, path: string, headers = {}): Promise<void> {
  const response = await fetch(`${url}/v1/${path}`, { headers: { authorization: `Bearer ${token}`, ...headers } });
  const text = await response.text();
  if (!response.ok) throw new Error(`${path}: ${text}`);
}

/** Makes the request, and then runs its statements again to learn their plans and what D1 says that they read. */
export async function costOf(plane: Plane, path: string): Promise<{ rows: number; plans: string[] }> {
  await get(plane, path, { "x-record": "true" });
  return (await fetch(`${plane.url}/cost`)).json() as never;
}
