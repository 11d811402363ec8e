import type { ReactNode } from "react";
import type { NewToken, Scope, Token } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { Choice, numberOf, wordsOf } from "../../ui/fields.tsx";
import { When } from "../../ui/format.tsx";
import { TenantChoice } from "../../ui/names.tsx";
import { Copyable } from "../../ui/text.tsx";

const SCOPES: Record<Scope, string> = {
  read: "see sandboxes, output and files",
  sandboxes: "create, pause and delete them",
  exec: "run commands",
  write: "change files",
  tokens: "make weaker tokens",
  approvals: "approve and deny",
  manage: "runners, profiles, secrets, audit",
  admin: "everything, in every tenant",
};
const FOR_AGENTS = ["read", "sandboxes", "exec", "write"];
const HOUR_MS = 3_600_000;

export function CreateToken(): ReactNode {
  const { plane, self, can } = useSession();
  const create = (form: FormData): Promise<NewToken> =>
    plane.tokens.create({
      name: textOf(form, "name") ?? "",
      tenantId: textOf(form, "tenantId"),
      scopes: form.getAll("scopes") as Scope[],
      profiles: wordsOf(form, "profiles"),
      maxTier: textOf(form, "maxTier") as Token["maxTier"] | undefined,
      expiresInMs: numberOf(form, "expiresInMs"),
    });
  return (
    <DialogAction
      label="Create token"
      look="primary"
      run={create}
      done={({ token }) => (
        <>
          <p>Copy it now: it is shown only this once.</p>
          <Copyable>{token}</Copyable>
        </>
      )}
    >
      {self.expiresAt && (
        <p className="note warn">
          No token outlasts its maker, and yours ends <When at={self.expiresAt} />. For one that lasts longer, sign in
          with a lasting token or the admin secret.
        </p>
      )}
      <Field label="Name">
        <input name="name" required autoComplete="off" />
      </Field>
      <fieldset>
        <legend>Scopes</legend>
        {(Object.keys(SCOPES) as Scope[]).filter(can).map((scope) => (
          <label key={scope}>
            <input type="checkbox" name="scopes" value={scope} defaultChecked={FOR_AGENTS.includes(scope)} /> {scope}{" "}
            <span className="muted">{SCOPES[scope]}</span>
          </label>
        ))}
      </fieldset>
      <div className="pairs">
        <TenantChoice />
        <Choice
          label="Expires"
          name="expiresInMs"
          options={[
            ["", self.expiresAt ? "With your own token" : "Never"],
            [HOUR_MS, "In an hour"],
            [24 * HOUR_MS, "In a day"],
            [720 * HOUR_MS, "In 30 days"],
          ]}
        />
        <Choice
          label="Highest tier"
          name="maxTier"
          options={[
            ["", "The default"],
            ["read_only", "read_only: ask for approval"],
            ["sandbox_edit", "sandbox_edit"],
            ["full_access", "full_access"],
          ]}
        />
        <Field label="Only these profiles">
          <input name="profiles" placeholder="any" autoComplete="off" />
        </Field>
      </div>
    </DialogAction>
  );
}
