import { type ReactNode, useState } from "react";
import type { AuditEntry, AuditFilter } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { Action, Details } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { Actor, SandboxLink } from "../../ui/names.tsx";
import { Badge, Empty } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";
import { Value } from "../../ui/value.tsx";
import { exportAudit } from "./export.ts";
import { Filters } from "./filters.tsx";

const TONES = { ok: "good", started: "plain", refused: "warn", failed: "bad" } as const;

function gistOf({ details: { command, path, name }, target }: AuditEntry): string {
  return [command ?? path ?? name ?? target ?? []].flat().join(" ");
}

const COLUMNS: Columns<AuditEntry> = {
  When: ({ time }) => <When at={time} />,
  Actor: ({ actor }) => <Actor id={actor} />,
  Action: (entry) => (
    <>
      <strong>{entry.action}</strong>
      <code className="muted gist">
        <Text>{gistOf(entry)}</Text>
      </code>
    </>
  ),
  Sandbox: ({ sandboxId }) => <SandboxLink id={sandboxId} />,
  Outcome: ({ outcome, code, count }) => (
    <>
      <Badge tone={TONES[outcome]}>
        {outcome}
        {count > 1 && ` ×${count}`}
      </Badge>
      {code && <code className="muted gist">{code}</code>}
    </>
  ),
  "": (entry) => (
    <Details title={entry.action}>
      <Value of={entry} />
    </Details>
  ),
};

export function Audit(): ReactNode {
  const { audit } = usePlane();
  const [filter, setFilter] = useState<AuditFilter>({});
  return (
    <Page
      title="Audit log"
      about="Who did what and when, refusals included."
      actions={<Action label="Export" run={() => exportAudit(audit.export(filter))} />}
    >
      <Filters apply={setFilter} />
      <PagedTable
        label="Audit log"
        queryKey={["audit", filter]}
        listing={audit.list({ ...filter, pageSize: 50 })}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={
          <Empty title="No entries">
            Each change and each refusal is recorded. Filters match whole values, so try fewer.
          </Empty>
        }
      />
    </Page>
  );
}
