import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from "react";
import { hasCode, SandplaneError } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction } from "../../ui/actions.tsx";

interface Gate {
  /** Does the work, and does it again once the approval that it needed is given. */
  pass<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result>;
  cancel(): void;
  /** Shows which approval it waits for. */
  note: ReactNode;
}

export function useGate(): Gate {
  const plane = usePlane();
  const [waitsFor, setWaitsFor] = useState<string>();
  const current = useRef<AbortController>(undefined);
  const cancel = useRef(() => current.current?.abort(new Error("Cancelled."))).current;
  // Nothing may run later for a person who has left.
  useEffect(() => cancel, [cancel]);

  async function pass<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    current.current = new AbortController();
    const { signal } = current.current;
    for (;;) {
      try {
        return await work(signal);
      } catch (error) {
        const id = hasCode(error, "approval_required") && error.details.approvalId;
        if (!id) throw error;
        setWaitsFor(id);
        const { state } = await plane.approvals.wait(id, { signal }).finally(() => setWaitsFor(undefined));
        if (state === "denied") throw new SandplaneError("conflict", `Approval ${id} was denied, so nothing was done.`);
        if (state === "expired")
          throw new SandplaneError("conflict", `Approval ${id} has expired. Try again to ask anew.`);
      }
    }
  }

  const note = waitsFor && (
    <div className="note warn waiting" role="status">
      <div>
        <strong>
          Waiting for approval <code>{waitsFor}</code>
        </strong>
        <p>Somebody with another token can decide it under Approvals. Stay on this page, and it goes on by itself.</p>
      </div>
      <button type="button" onClick={cancel}>
        Stop waiting
      </button>
    </div>
  );
  return { pass, cancel, note };
}

type GatedProps<Result> = Omit<ComponentProps<typeof DialogAction<Result>>, "run"> & {
  run(form: FormData, signal: AbortSignal): Promise<Result>;
};

/** A dialog's action that the sandbox's tier may hold back. Closing the dialog gives it up. */
export function GatedAction<Result>({ run, children, ...props }: GatedProps<Result>): ReactNode {
  const { pass, cancel, note } = useGate();
  return (
    <DialogAction {...props} run={(form) => pass((signal) => run(form, signal))}>
      {children}
      {note}
      <OnLeave run={cancel} />
    </DialogAction>
  );
}

function OnLeave({ run }: { run(): void }): null {
  useEffect(() => run, [run]);
  return null;
}
