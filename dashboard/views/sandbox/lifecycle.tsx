import type { ReactNode } from "react";
import { useLocation } from "wouter";
import type { SandboxHandle, Snapshot } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { Action, DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { showBytes } from "../../ui/format.tsx";
import { Copyable } from "../../ui/text.tsx";

const NAME = (
  <Field label="Name" hint="Optional.">
    <input name="name" autoComplete="off" />
  </Field>
);

function stored({ id, bytes }: Snapshot): ReactNode {
  return (
    <>
      <p>Stored, in {showBytes(bytes)}. To make a sandbox from it:</p>
      <Copyable>{`sandplane create --snapshot ${id}`}</Copyable>
    </>
  );
}

export function Lifecycle({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const [, navigate] = useLocation();
  const { state } = sandbox.info;
  const { can } = useSession();
  if (state === "deleted" || !can("sandboxes")) return null;
  const hasFiles = state !== "starting" && state !== "failed";
  const isRunning = state === "running";
  const stop = (): Promise<unknown> => {
    // The tab of files would list them again, which starts the sandbox.
    navigate(`/sandboxes/${sandbox.id}`);
    return sandbox.stop();
  };
  const fork = async (form: FormData): Promise<void> => {
    const { id } = await sandbox.fork({ name: textOf(form, "name") });
    navigate(`/sandboxes/${id}`);
  };
  return (
    <div className="row lifecycle">
      {hasFiles && (
        <>
          <Action label={isRunning ? "Pause" : "Resume"} run={() => (isRunning ? sandbox.pause() : sandbox.resume())} />
          {state !== "stopped" && (
            <DialogAction label="Stop" title="Stop this sandbox?" run={stop}>
              <p>Its processes end and its files stay. The next exec or file call starts it again.</p>
            </DialogAction>
          )}
          <DialogAction label="Fork" title="Fork this sandbox" run={fork}>
            <p>The fork gets a copy of the files, and none of the processes.</p>
            {NAME}
          </DialogAction>
          <DialogAction
            label="Snapshot"
            title="Take a snapshot"
            run={(form) => sandbox.snapshot({ name: textOf(form, "name") })}
            done={stored}
          >
            <p>Stores the files as they are now. A snapshot outlives its sandbox.</p>
            {NAME}
          </DialogAction>
        </>
      )}
      <DialogAction
        label="Delete"
        title="Delete this sandbox?"
        look="danger"
        run={() => sandbox.delete().then(() => navigate("/sandboxes"))}
      >
        <p>Its processes end and its files are removed for good.</p>
      </DialogAction>
    </div>
  );
}
