import { type ReactNode, useState } from "react";
import type { Token } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction, textOf } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { Named, SandboxLink, TenantChoice } from "../../ui/names.tsx";
import { Badge, Empty } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";
import { CreateToken } from "./create.tsx";

function stateOf({ revokedAt, expiresAt }: Token): "revoked" | "expired" | "active" {
  if (revokedAt) return "revoked";
  return expiresAt && Date.parse(expiresAt) <= Date.now() ? "expired" : "active";
}

function Bounds({ token: { profiles, sandboxId, maxTier } }: { token: Token }): ReactNode {
  return (
    <div className="row tight">
      <code>{maxTier}</code>
      {profiles && <Text>{profiles.join(", ")}</Text>}
      <SandboxLink id={sandboxId} />
    </div>
  );
}

function Actions({ token }: { token: Token }): ReactNode {
  const plane = usePlane();
  return (
    stateOf(token) === "active" && (
      <DialogAction
        label="Revoke"
        title={`Revoke ${token.name}?`}
        look="danger"
        run={() => plane.tokens.revoke(token.id)}
      >
        <p>It stops working within 5 seconds, and so does every token that it made. This cannot be undone.</p>
      </DialogAction>
    )
  );
}

const COLUMNS: Columns<Token> = {
  Name: ({ name, id }) => <Named name={name} id={id} />,
  State: (token) => <Badge tone={stateOf(token) === "active" ? "good" : "plain"}>{stateOf(token)}</Badge>,
  Scopes: ({ scopes }) => scopes.join(", "),
  "Held to": (token) => <Bounds token={token} />,
  Created: ({ createdAt }) => <When at={createdAt} />,
  Expires: ({ expiresAt }) => <When at={expiresAt} />,
  "": (token) => <Actions token={token} />,
};

export function Tokens(): ReactNode {
  const plane = usePlane();
  const [tenantId, setTenantId] = useState<string>();
  return (
    <Page title="Tokens" about="Give each agent its own, with no more than it needs." actions={<CreateToken />}>
      <form
        className="filters"
        onChange={({ currentTarget }) => setTenantId(textOf(new FormData(currentTarget), "tenantId"))}
      >
        <TenantChoice />
      </form>
      <PagedTable
        label="Tokens"
        queryKey={["tokens", tenantId]}
        listing={plane.tokens.list({ tenantId })}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={
          <Empty title="No tokens yet">
            <p>
              Create one, and give it to the SDK or the CLI as <code>SANDPLANE_TOKEN</code>.
            </p>
          </Empty>
        }
      />
    </Page>
  );
}
