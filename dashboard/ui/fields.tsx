import type { ReactNode } from "react";
import { Field, textOf } from "./actions.tsx";

/** The words of a field that takes a list. Undefined if there are none. */
export function wordsOf(form: FormData, name: string): string[] | undefined {
  return textOf(form, name)?.match(/[^\s,]+/g) ?? undefined;
}

export function numberOf(form: FormData, name: string): number | undefined {
  const text = textOf(form, name);
  return text === undefined ? undefined : Number(text);
}

interface ChoiceProps {
  label: string;
  name: string;
  hint?: string;
  /** What each value is called. The first is the default. */
  options: [value: string | number, words: string][];
}

export function Choice({ label, name, hint, options }: ChoiceProps): ReactNode {
  return (
    <Field label={label} hint={hint}>
      <select name={name}>
        {options.map(([value, words]) => (
          <option key={value} value={value}>
            {words}
          </option>
        ))}
      </select>
    </Field>
  );
}
