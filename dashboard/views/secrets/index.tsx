import type { ReactNode } from "react";
import type { Secret } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { wordsOf } from "../../ui/fields.tsx";
import { When } from "../../ui/format.tsx";
import { Badge, Empty } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";

function PutSecret({ secret }: { secret?: Secret }): ReactNode {
  const { secrets } = usePlane();
  return (
    <DialogAction
      {...(secret ? { label: "Replace", title: `Replace ${secret.name}` } : { label: "Store secret", look: "primary" })}
      run={(form) =>
        secrets.put(textOf(form, "name") ?? "", { value: `${form.get("value")}`, hosts: wordsOf(form, "hosts") })
      }
    >
      <Field label="Name" hint="The variable's name in a sandbox. It replaces any secret of that name.">
        <input name="name" required autoComplete="off" defaultValue={secret?.name} readOnly={!!secret} />
      </Field>
      <Field label="Value" hint="It is never shown again.">
        {/* A password field would drop a key's line breaks, and a spelling check may send the text away. */}
        <textarea name="value" className="masked" rows={2} required autoComplete="off" spellCheck={false} />
      </Field>
      <Field label="Hosts" hint="With hosts, sandboxes see a placeholder, and only requests to those get the value.">
        <input name="hosts" placeholder="api.github.com, *.example.com" defaultValue={secret?.hosts?.join(", ")} />
      </Field>
    </DialogAction>
  );
}

function Actions({ secret }: { secret: Secret }): ReactNode {
  const { secrets } = usePlane();
  return (
    <>
      <PutSecret secret={secret} />
      <DialogAction
        label="Delete"
        title={`Delete ${secret.name}?`}
        look="danger"
        run={() => secrets.delete(secret.name)}
      >
        <p>Its value cannot be recovered, and new sandboxes can no longer name it.</p>
      </DialogAction>
    </>
  );
}

const COLUMNS: Columns<Secret> = {
  Name: ({ name }) => <code>{name}</code>,
  "Sent to": ({ hosts }) =>
    hosts ? <Text>{hosts.join(", ")}</Text> : <Badge tone="warn">sandboxes see the value</Badge>,
  Updated: ({ updatedAt }) => <When at={updatedAt} />,
  "": (secret) => <Actions secret={secret} />,
};

export function Secrets(): ReactNode {
  const { secrets } = usePlane();
  return (
    <Page title="Secrets" about="Stored encrypted, and given to the sandboxes that name them." actions={<PutSecret />}>
      <PagedTable
        label="Secrets"
        queryKey={["secrets"]}
        listing={secrets.list()}
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No secrets yet">
            <p>
              Store one, then name it when you create a sandbox: <code>{'secrets: ["GITHUB_TOKEN"]'}</code>.
            </p>
          </Empty>
        }
      />
    </Page>
  );
}
