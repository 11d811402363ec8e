import { type ReactNode, useState } from "react";
import { CloseButton, Dialog } from "../../ui/actions.tsx";
import { Text } from "../../ui/text.tsx";

/** Asks whether an upload may replace a file. Closing the dialog in any other way keeps the file. */
export function useReplace(): { mayReplace(path: string): Promise<boolean>; question: ReactNode } {
  const [asked, setAsked] = useState<{ path: string; answer(replace: boolean): void }>();
  const mayReplace = (path: string): Promise<boolean> =>
    new Promise<boolean>((answer) => setAsked({ path, answer })).finally(() => setAsked(undefined));
  const question = asked && (
    <Dialog key={asked.path} title="Replace this file?" close={() => asked.answer(false)}>
      <div className="stack">
        <pre>
          <Text>{asked.path}</Text>
        </pre>
        <div className="row end">
          <CloseButton>Skip</CloseButton>
          <button type="button" className="danger" onClick={() => asked.answer(true)}>
            Replace
          </button>
        </div>
      </div>
    </Dialog>
  );
  return { mayReplace, question };
}
