import type { ReactNode } from "react";
import { Link, useRoute } from "wouter";
import { Boundary } from "./frame/boundary.tsx";
import { useCredentials } from "./frame/credentials.ts";
import { Shell } from "./frame/shell.tsx";
import { SignIn } from "./frame/sign-in.tsx";
import { Reference } from "./frame/views.ts";
import { SessionProvider } from "./session.tsx";

export function App(): ReactNode {
  const { signedIn, isChecking, error, enter, signOut } = useCredentials();
  const [atReference] = useRoute("/reference/*?");
  if (isChecking) return null;
  if (signedIn)
    return (
      <SessionProvider key={signedIn.token} plane={signedIn.plane} self={signedIn.self} signOut={signOut}>
        <Shell />
      </SessionProvider>
    );
  if (!atReference) return <SignIn enter={enter} error={error} />;
  return (
    <div className="public">
      <header className="row">
        <span className="brand">Sandplane</span>
        <Link href="/">Sign in</Link>
      </header>
      <main>
        <Boundary>
          <Reference />
        </Boundary>
      </main>
    </div>
  );
}
