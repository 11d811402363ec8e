import type { ReactNode } from "react";
import { Link } from "wouter";
import { Field, textOf } from "../ui/actions.tsx";
import { ErrorNote } from "../ui/notes.tsx";

export function SignIn({ enter, error }: { enter(token: string): Promise<void>; error: Error | undefined }): ReactNode {
  return (
    <main className="sign-in">
      <title>Sign in · Sandplane</title>
      <span className="brand">Sandplane</span>
      <form className="card" action={(form) => enter(textOf(form, "token") ?? "")}>
        <h1>Sign in</h1>
        <p className="muted">
          Open the one-use link that <code>sandplane dashboard</code> prints, or paste a token or the admin secret.
        </p>
        <ErrorNote error={error} />
        <Field label="Token" hint="It is kept in this tab only.">
          <input name="token" type="password" required autoComplete="off" />
        </Field>
        <button type="submit" className="primary">
          Sign in
        </button>
      </form>
      <Link href="/reference">Read the API reference</Link>
    </main>
  );
}
