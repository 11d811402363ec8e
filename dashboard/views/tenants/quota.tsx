import type { ReactNode } from "react";
import type { Quota, TenantQuota } from "../../../client/sdk/index.ts";
import { Field } from "../../ui/actions.tsx";
import { numberOf } from "../../ui/fields.tsx";
import { showCount } from "../../ui/meter.tsx";

const QUOTAS: Record<keyof Quota, string> = { sandboxes: "Sandboxes", cpus: "CPUs", memoryMb: "Memory, in MiB" };
const BUDGETS: Record<Exclude<keyof TenantQuota, keyof Quota>, string> = {
  execs: "Execs at once",
  cpuSecondsPerDay: "CPU seconds a day",
  snapshotMb: "MiB of snapshots",
  requestsPerSecond: "Requests a second",
};
const FIELDS = Object.entries({ ...QUOTAS, ...BUDGETS }) as [keyof TenantQuota, string][];

/** An empty budget is no limit. An empty quota is left as it is. */
export function quotaOf(form: FormData): Partial<TenantQuota> {
  return Object.fromEntries(FIELDS.map(([key]) => [key, numberOf(form, key) ?? (key in BUDGETS ? null : undefined)]));
}

export function showBudgets(quota: TenantQuota): string {
  return FIELDS.flatMap(([key, label]) => {
    const limit = quota[key];
    return key in BUDGETS && limit !== null ? `${label}: ${showCount(limit)}` : [];
  }).join(" · ");
}

export function QuotaFields({ quota }: { quota?: TenantQuota }): ReactNode {
  return (
    <div className="pairs">
      {FIELDS.map(([key, label]) => (
        <Field key={key} label={label}>
          <input
            name={key}
            type="number"
            min={0}
            step="any"
            required={quota && key in QUOTAS}
            defaultValue={quota?.[key] ?? ""}
            placeholder={key in BUDGETS ? "no limit" : "the default"}
          />
        </Field>
      ))}
    </div>
  );
}
