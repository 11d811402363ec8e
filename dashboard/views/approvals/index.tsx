import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Approval } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { Details } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { Actor, SandboxLink } from "../../ui/names.tsx";
import { Badge, Empty, ErrorNote, type Tone } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Value } from "../../ui/value.tsx";
import { pendingQuery } from "./pending.ts";
import { Request } from "./request.tsx";

const TONES: Partial<Record<Approval["state"], Tone>> = {
  pending: "warn",
  approved: "good",
  used: "good",
  denied: "bad",
};

const HISTORY: Columns<Approval> = {
  Asked: ({ createdAt }) => <When at={createdAt} />,
  Action: ({ action }) => <code>{action}</code>,
  Sandbox: ({ sandboxId }) => <SandboxLink id={sandboxId} />,
  "Asked by": ({ askedBy }) => <Actor id={askedBy} />,
  State: ({ state }) => <Badge tone={TONES[state]}>{state}</Badge>,
  "Decided by": ({ decidedBy }) => decidedBy && <Actor id={decidedBy} />,
  "": ({ action, request }) => (
    <Details title={action}>
      <Value of={request} />
    </Details>
  ),
};

/** One request at a time, and it stays until a person moves on: a live list could slide another under their click. */
function Inbox(): ReactNode {
  const { data, error } = useQuery(pendingQuery(usePlane()));
  const [shown, show] = useState<Approval>();
  if (!data) return <ErrorNote error={error} />;
  const waiting = data.items.toReversed();
  if (!shown) {
    if (waiting[0]) show(waiting[0]);
    return (
      <Empty title="Nothing is waiting">
        <p>
          Create a sandbox with the tier <code>read_only</code>, and each command or write in it waits here for you.
        </p>
      </Empty>
    );
  }
  const at = waiting.findIndex(({ id }) => id === shown.id);
  const next = waiting[(at + 1) % waiting.length];
  return (
    <>
      <ErrorNote error={error} />
      <div className="row">
        <h2>
          {waiting.length}
          {data.nextCursor && "+"} waiting
        </h2>
        {next?.id !== shown.id && (
          <button type="button" onClick={() => show(next)}>
            {next ? "Next request" : "Dismiss"}
          </button>
        )}
      </div>
      <Request key={shown.id} approval={shown} isPending={at >= 0 || data.nextCursor !== null} />
    </>
  );
}

export function Approvals(): ReactNode {
  const plane = usePlane();
  return (
    <Page title="Approvals" about="An approval lets exactly this request run, once.">
      <Inbox />
      <h2>History</h2>
      <PagedTable
        label="History"
        queryKey={["approvals", "history"]}
        listing={plane.approvals.list({ pageSize: 20 })}
        columns={HISTORY}
        keyOf={({ id }) => id}
        empty={<p className="muted">Requests and their decisions are kept here for 30 days.</p>}
      />
    </Page>
  );
}
