import type { ReactNode } from "react";
import type { Runner } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { Action, Details, DialogAction } from "../../ui/actions.tsx";
import { Empty } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Value } from "../../ui/value.tsx";
import { RUNNER_COLUMNS } from "./columns.tsx";
import { AddRunner, JoinCommand } from "./join.tsx";

const IN_TABLE = ["name", "state", "draining", "isolation", "capacity", "used"];

function Actions({ runner }: { runner: Runner }): ReactNode {
  const { plane, can } = useSession();
  const { runners } = plane;
  const { id, name, state, draining, tenantId } = runner;
  const isOwn = can(tenantId ? "manage" : "admin");
  return (
    <>
      {isOwn && state !== "pending" && (
        <Action
          label={draining ? "Undrain" : "Drain"}
          run={() => (draining ? runners.undrain(id) : runners.drain(id))}
        />
      )}
      <Details title={name} label={isOwn ? "Manage" : "Details"}>
        {isOwn && (
          <div className="row">
            {state === "online" && (
              <DialogAction
                label="Rotate credential"
                run={() => runners.rotate(id)}
                done={() => <p>It has a new credential.</p>}
              >
                <p>The runner replaces its credential. Nothing that runs there notices.</p>
              </DialogAction>
            )}
            <DialogAction
              label="Revoke"
              title={`Revoke ${name}?`}
              look="danger"
              run={() => runners.revoke(id)}
              done={(revoked) => <JoinCommand runner={revoked} />}
            >
              <p>It is cut off at once, and its sandboxes are kept. You get a new command that brings it back.</p>
            </DialogAction>
            <DialogAction label="Remove" title={`Remove ${name}?`} look="danger" run={() => runners.delete(id)}>
              <p>It can never connect again, and the sandboxes on it are lost. To keep them, drain it and wait.</p>
            </DialogAction>
          </div>
        )}
        <Value
          of={Object.fromEntries(
            Object.entries(runner).filter(([key, value]) => value !== null && !IN_TABLE.includes(key)),
          )}
        />
      </Details>
    </>
  );
}

export function Runners(): ReactNode {
  const { plane, can } = useSession();
  return (
    <Page
      title="Runners"
      about="The machines that hold sandboxes. They only dial out."
      actions={can("manage") && <AddRunner />}
    >
      <PagedTable
        label="Runners"
        queryKey={["runners", "list"]}
        listing={plane.runners.list()}
        columns={{ ...RUNNER_COLUMNS, "": (runner) => <Actions runner={runner} /> }}
        keyOf={({ id }) => id}
        empty={
          <Empty title="No runners yet">
            Sandboxes need a Linux machine to run on.{" "}
            {can("manage") ? "Add one: it takes one command." : "Ask an admin to add one."}
          </Empty>
        }
      />
    </Page>
  );
}
