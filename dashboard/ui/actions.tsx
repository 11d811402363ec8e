import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { ErrorNote } from "./notes.tsx";
import { Text } from "./text.tsx";

const open = (dialog: HTMLDialogElement | null): void => dialog?.showModal();

export function Dialog({ title, close, children }: { title: string; close(): void; children: ReactNode }): ReactNode {
  const id = useId();
  return (
    // React passes a nested dialog's close up to this one.
    <dialog
      ref={open}
      onClose={({ target, currentTarget }) => target === currentTarget && close()}
      aria-labelledby={id}
    >
      <h2 id={id}>
        <Text>{title}</Text>
      </h2>
      {children}
    </dialog>
  );
}

/** Closing it this way gives the focus back to what opened it. */
export function CloseButton({ children }: { children: string }): ReactNode {
  return (
    <button type="button" onClick={({ currentTarget }) => currentTarget.closest("dialog")?.close()}>
      {children}
    </button>
  );
}

function Notice({ children, ...dialog }: Parameters<typeof Dialog>[0]): ReactNode {
  return (
    <Dialog {...dialog}>
      <div className="stack">
        {children}
        <div className="row end">
          <CloseButton>Close</CloseButton>
        </div>
      </div>
    </Dialog>
  );
}

interface ActionProps<Result> {
  label: string;
  /** The dialog's title, if the label is not enough. */
  title?: string;
  /** What the dialog's own button says, if not the label. */
  submit?: string;
  look?: "primary" | "danger";
  /** The fields, or what a person should know before they agree. */
  children?: ReactNode;
  run(form: FormData): Promise<Result>;
  /** What to show afterwards, such as a token. Without it the dialog closes. */
  done?(result: Result): ReactNode;
}

function ActionForm<Result>({
  label,
  submit = label,
  look = "primary",
  children,
  run,
  done,
}: ActionProps<Result>): ReactNode {
  const { mutate, data, error, isPending, isSuccess } = useMutation({
    mutationFn: async (form: HTMLFormElement) => run(new FormData(form)),
    onSuccess: (_, form) => (done ? undefined : form.closest("dialog")?.close()),
    gcTime: 0,
  });
  const finished = isSuccess && done;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        mutate(event.currentTarget);
      }}
    >
      {finished ? done(data) : children}
      <ErrorNote error={error} />
      <div className="row end">
        <CloseButton>{finished ? "Done" : "Cancel"}</CloseButton>
        {!finished && (
          <button type="submit" className={look} disabled={isPending}>
            {submit}
          </button>
        )}
      </div>
    </form>
  );
}

/** A button that asks first, in a dialog. */
export function DialogAction<Result>(props: ActionProps<Result>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.look} onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {isOpen && (
        <Dialog title={props.title ?? props.label} close={() => setOpen(false)}>
          <ActionForm {...props} />
        </Dialog>
      )}
    </>
  );
}

/** A button that acts at once, and opens a dialog only to tell of a failure. */
export function Action(props: Pick<ActionProps<unknown>, "label" | "look"> & { run(): Promise<unknown> }): ReactNode {
  const { mutate, reset, error, isPending } = useMutation({ mutationFn: props.run });
  return (
    <>
      <button type="button" className={props.look} disabled={isPending} onClick={() => mutate()}>
        {props.label}
      </button>
      {error && (
        <Notice title={`${props.label} failed`} close={reset}>
          <ErrorNote error={error} />
        </Notice>
      )}
    </>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string | undefined;
  children: ReactNode;
}): ReactNode {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <small className="muted">{hint}</small>}
    </label>
  );
}

/** Undefined for a field that was left empty. */
export function textOf(form: FormData, name: string): string | undefined {
  return `${form.get(name) ?? ""}`.trim() || undefined;
}

/** A button that shows more, in a dialog. */
export function Details({
  title,
  label = "Details",
  children,
}: {
  title: string;
  label?: string;
  children: ReactNode;
}): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Notice title={title} close={() => setOpen(false)}>
          {children}
        </Notice>
      )}
    </>
  );
}
