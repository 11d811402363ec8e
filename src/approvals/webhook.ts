import { sleep } from "../../protocol/async.ts";
import { toBytes } from "../../protocol/bytes.ts";
import type { Caller } from "../access/caller.ts";
import { unseal } from "../access/sealing.ts";
import { disclose, isoTime } from "../db/database.ts";
import type { ApprovalRow } from "../db/tables/policy.ts";
import { log } from "../log/log.ts";
import { type StoredSettings, webhookOwner } from "../policy/settings.ts";
import { viewApproval } from "./view.ts";

/** All of it must fit in the 30 s that a Worker gets after its answer. */
const PAUSES_MS = [0, 1000, 5000];
const ANSWER_MS = 7000;

/** As Standard Webhooks has it, so that its libraries can check the signature. */
async function signed(key: string, id: string, body: string): Promise<HeadersInit> {
  const timestamp = `${Math.floor(Date.now() / 1000)}`;
  const hmac = await crypto.subtle.importKey(
    "raw",
    Uint8Array.fromBase64(key),
    { name: "HMAC", hash: "SHA-256" },
    false,
    ["sign"],
  );
  const signature = new Uint8Array(
    await crypto.subtle.sign("HMAC", hmac, toBytes(`${id}.${timestamp}.${body}`)),
  ).toBase64();
  return {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
}

async function deliver(url: string, key: string, row: ApprovalRow): Promise<void> {
  // What would run may be confidential, so the receiver asks for that with a token of its own.
  const { request: _, ...data } = viewApproval(row);
  const body = JSON.stringify({ type: `approval.${row.state}`, timestamp: isoTime(Date.now()), data });
  for (const pause of PAUSES_MS) {
    await sleep(pause);
    const headers = await signed(key, `${row.id}_${row.state}`, body);
    const answer = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(ANSWER_MS),
    }).catch(() => {});
    await answer?.body?.cancel();
    if (answer?.ok) return;
  }
  log("warn", "a webhook did not take an approval", { tenantId: row.tenantId, approvalId: row.id });
}

export function announce(
  { env, waitUntil }: Caller,
  { webhookUrl, webhookSealed }: StoredSettings,
  row: ApprovalRow,
): void {
  if (!webhookUrl || !webhookSealed) return;
  waitUntil(
    unseal(env, webhookOwner(row.tenantId), webhookSealed)
      .then((key) => deliver(webhookUrl, key, row))
      .catch(disclose),
  );
}
