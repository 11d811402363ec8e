import type { ReactNode } from "react";
import type { Tenant } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { meterColumns } from "../../ui/meter.tsx";
import { Named } from "../../ui/names.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { QuotaFields, quotaOf, showBudgets } from "./quota.tsx";

function Actions({ tenant: { id, name, quota } }: { tenant: Tenant }): ReactNode {
  const { tenants } = usePlane();
  return (
    <DialogAction
      label="Set quota"
      title={`The quota of ${name}`}
      run={(form) => tenants.update(id, { quota: quotaOf(form) })}
    >
      <QuotaFields quota={quota} />
    </DialogAction>
  );
}

const COLUMNS: Columns<Tenant> = {
  Name: ({ name, id }) => <Named name={name} id={id} />,
  ...meterColumns<Tenant>(({ quota }) => quota),
  Budgets: ({ quota }) => showBudgets(quota) || <span className="muted">none</span>,
  Created: ({ createdAt }) => <When at={createdAt} />,
  "": (tenant) => <Actions tenant={tenant} />,
};

export function Tenants(): ReactNode {
  const { tenants } = usePlane();
  const create = (
    <DialogAction
      label="Create tenant"
      look="primary"
      run={(form) => tenants.create({ name: textOf(form, "name") ?? "", quota: quotaOf(form) })}
    >
      <Field label="Name" hint="Then create a token for it under Tokens.">
        <input name="name" required autoComplete="off" />
      </Field>
      <QuotaFields />
    </DialogAction>
  );
  return (
    <Page title="Tenants" about="Each has its own sandboxes, tokens, secrets and quota." actions={create}>
      <PagedTable
        label="Tenants"
        queryKey={["tenants"]}
        listing={tenants.list()}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={null}
      />
    </Page>
  );
}
