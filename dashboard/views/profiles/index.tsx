import type { ReactNode } from "react";
import type { Profile, PutProfile } from "../../../client/sdk/index.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { usePlane, useSession } from "../../session.tsx";
import { Details, DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { showMegabytes } from "../../ui/meter.tsx";
import { Badge } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";
import { Value } from "../../ui/value.tsx";

const EXAMPLE: PutProfile = {
  description: "Installs packages, and reaches nothing else",
  network: { allow: ["packages.example.com"] },
  limits: { cpus: 1, memoryMb: 1024 },
  locked: ["network", "secrets", "mounts", "limits"],
};

const rulesOf = ({ name: _, builtIn: __, ...rules }: Profile): PutProfile => rules;

function parseRules(text: string): PutProfile {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`the rules are not JSON: ${messageOf(error)}`);
  }
}

function EditProfile({ profile }: { profile?: Profile }): ReactNode {
  const { profiles } = usePlane();
  return (
    <DialogAction
      {...(profile
        ? { label: "Edit", title: `Edit ${profile.name}`, submit: "Save" }
        : { label: "Store profile", look: "primary" })}
      run={(form) => profiles.put(textOf(form, "name") ?? "", parseRules(`${form.get("rules")}`))}
    >
      <Field label="Name" hint="Small letters, digits, _ or -. It replaces any profile of that name.">
        <input name="name" required autoComplete="off" defaultValue={profile?.name} readOnly={!!profile} />
      </Field>
      <Field
        label="Rules"
        hint="JSON, as PutProfile in the API reference. What it leaves out is as in the default profile."
      >
        <textarea
          name="rules"
          rows={14}
          spellCheck={false}
          defaultValue={JSON.stringify(profile ? rulesOf(profile) : EXAMPLE, null, 2)}
        />
      </Field>
    </DialogAction>
  );
}

function Actions({ profile }: { profile: Profile }): ReactNode {
  const { plane, can } = useSession();
  return profile.builtIn || !can("manage") ? (
    <Details title={profile.name}>
      <Value of={rulesOf(profile)} />
    </Details>
  ) : (
    <>
      <EditProfile profile={profile} />
      <DialogAction
        label="Delete"
        title={`Delete ${profile.name}?`}
        look="danger"
        run={() => plane.profiles.delete(profile.name)}
      >
        <p>Its sandboxes keep their rules, but no new one can be made from it.</p>
      </DialogAction>
    </>
  );
}

const COLUMNS: Columns<Profile> = {
  Name: ({ name, builtIn, description }) => (
    <>
      <strong>
        <Text>{name}</Text>
      </strong>{" "}
      {builtIn && <Badge>built in</Badge>}
      <p className="muted">
        <Text>{description ?? ""}</Text>
      </p>
    </>
  ),
  Network: ({ network }) => <Text>{typeof network === "string" ? network : network.allow.join(", ")}</Text>,
  CPUs: ({ limits }) => limits.cpus,
  Memory: ({ limits }) => <span className="unbroken">{showMegabytes(limits.memoryMb)}</span>,
  Tier: ({ tier }) => <code>{tier}</code>,
  Locked: ({ locked }) => locked.join(", ") || <span className="muted">nothing</span>,
  "": (profile) => <Actions profile={profile} />,
};

export function Profiles(): ReactNode {
  const { plane, can } = useSession();
  return (
    <Page
      title="Profiles"
      about="What a sandbox starts with, and what its creator cannot change. Bind a token to one to hold an agent to it."
      actions={can("manage") && <EditProfile />}
    >
      <PagedTable
        label="Profiles"
        queryKey={["profiles"]}
        listing={plane.profiles.list()}
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={null}
      />
    </Page>
  );
}
