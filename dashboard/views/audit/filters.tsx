import type { ReactNode } from "react";
import type { AuditFilter } from "../../../client/sdk/index.ts";
import { Field, textOf } from "../../ui/actions.tsx";
import { Choice } from "../../ui/fields.tsx";
import { TenantChoice } from "../../ui/names.tsx";

const OUTCOMES = ["ok", "refused", "failed", "started"].map((outcome): [string, string] => [outcome, outcome]);

function filterOf(form: FormData): AuditFilter {
  const filter: AuditFilter = Object.fromEntries([...form.keys()].map((name) => [name, textOf(form, name)]));
  // The fields give local times.
  return { ...filter, since: filter.since && new Date(filter.since), until: filter.until && new Date(filter.until) };
}

export function Filters({ apply }: { apply(filter: AuditFilter): void }): ReactNode {
  return (
    <form
      className="filters"
      aria-label="Filters"
      onSubmit={(event) => {
        event.preventDefault();
        apply(filterOf(new FormData(event.currentTarget)));
      }}
    >
      <Field label="Action">
        <input name="action" placeholder="exec.start" />
      </Field>
      <Field label="Actor">
        <input name="actor" placeholder="a token's id" />
      </Field>
      <Field label="Sandbox">
        <input name="sandboxId" placeholder="its id" />
      </Field>
      <Choice label="Outcome" name="outcome" options={[["", "any"], ...OUTCOMES]} />
      <TenantChoice />
      <Field label="From">
        <input name="since" type="datetime-local" />
      </Field>
      <Field label="Until">
        <input name="until" type="datetime-local" />
      </Field>
      <button type="submit">Filter</button>
    </form>
  );
}
