import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Approval } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { When } from "../../ui/format.tsx";
import { Actor, SandboxLink } from "../../ui/names.tsx";
import { ErrorNote } from "../../ui/notes.tsx";
import { Card } from "../../ui/page.tsx";
import { Value } from "../../ui/value.tsx";

const OUTCOMES = {
  approve: <p className="note good">Approved. It runs when the same request is sent again.</p>,
  deny: <p className="note bad">Denied. It will not run.</p>,
  elsewhere: <p className="note plain">This request has expired, or somebody else has decided it.</p>,
};

export function Request({ approval, isPending }: { approval: Approval; isPending: boolean }): ReactNode {
  const { id, action, request, askedBy, sandboxId, createdAt, expiresAt } = approval;
  const plane = usePlane();
  const decision = useMutation({ mutationFn: (choice: "approve" | "deny") => plane.approvals.decide(id, choice) });
  const outcome = decision.isSuccess ? decision.variables : !isPending && !decision.isPending && "elsewhere";
  const input = request.input as { truncated?: boolean } | undefined;
  return (
    <Card title={action} actions={<code className="muted">{id}</code>}>
      <p className="muted">
        <Actor id={askedBy} /> asked <When at={createdAt} />
        {sandboxId && ", in "}
        <SandboxLink id={sandboxId} />. It expires <When at={expiresAt} />.
      </p>
      <Value of={request} />
      {input?.truncated && (
        <p className="note warn">Only the start of the input is shown. Approving allows all of it.</p>
      )}
      <ErrorNote error={decision.error} />
      <div role="status">{outcome && OUTCOMES[outcome]}</div>
      {!outcome && (
        <div className="row end">
          <button
            type="button"
            className="danger"
            disabled={decision.isPending}
            onClick={() => decision.mutate("deny")}
          >
            Deny
          </button>
          <button
            type="button"
            className="primary"
            disabled={decision.isPending}
            onClick={() => decision.mutate("approve")}
          >
            Approve
          </button>
        </div>
      )}
    </Card>
  );
}
