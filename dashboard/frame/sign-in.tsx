import type { ReactNode } from "react";
import { Field, textOf } from "../ui/actions.tsx";

export function SignIn({ signedIn }: { signedIn(token: string): void }): ReactNode {
  return (
    <form className="card" action={(form) => signedIn(textOf(form, "token") ?? "")}>
      <Field label="Token">
        <input name="token" type="password" required />
      </Field>
      <button type="submit">Sign in</button>
    </form>
  );
}
