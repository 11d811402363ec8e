import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Command, SandboxHandle } from "../../../client/sdk/index.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { textOf } from "../../ui/actions.tsx";
import { ErrorNote } from "../../ui/notes.tsx";
import { setQuery } from "../sandboxes/address.tsx";
import { useGate } from "./gate.tsx";

function commandOf(form: FormData): Command {
  const tool = textOf(form, "tool");
  if (!tool) return `${form.get("line")}`;
  try {
    return { tool, params: JSON.parse(textOf(form, "line") ?? "{}") };
  } catch (error) {
    throw new Error(`The parameters must be a JSON object: ${messageOf(error)}`);
  }
}

export function RunBox({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const { tools } = sandbox.info;
  const gate = useGate();
  const { mutate, error, isPending } = useMutation({
    mutationFn: (form: FormData) => gate.pass((signal) => sandbox.start(commandOf(form), { signal })),
  });
  return (
    <>
      <form
        className="row run-box"
        onSubmit={(event) => {
          event.preventDefault();
          const form = event.currentTarget;
          mutate(new FormData(form), {
            onSuccess({ id }) {
              form.reset();
              setQuery({ exec: id });
            },
          });
        }}
      >
        {tools && (
          <select name="tool" aria-label="Tool">
            {tools.map((tool) => (
              <option key={tool}>{tool}</option>
            ))}
          </select>
        )}
        <input
          name="line"
          aria-label={tools ? "Parameters" : "Command"}
          placeholder={tools ? 'Parameters, such as {"path": "a.txt"}' : "A command, such as ls -la"}
          required={!tools}
          readOnly={isPending}
          {...{ autoComplete: "off", autoCapitalize: "off", autoCorrect: "off", spellCheck: false }}
        />
        <button type="submit" className="primary" disabled={isPending}>
          Run
        </button>
      </form>
      {gate.note}
      <ErrorNote error={error} />
    </>
  );
}
