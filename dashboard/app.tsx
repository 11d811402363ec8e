import { type ReactNode, useCallback, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { SignIn } from "./frame/sign-in.tsx";
import { SessionProvider } from "./session.tsx";
import { Empty } from "./ui/notes.tsx";
import { Approvals } from "./views/approvals/index.tsx";
import { Audit } from "./views/audit/index.tsx";
import { Overview } from "./views/overview/index.tsx";
import { Profiles } from "./views/profiles/index.tsx";
import { Reference } from "./views/reference/index.tsx";
import { Runners } from "./views/runners/index.tsx";
import { SandboxPage } from "./views/sandbox/index.tsx";
import { Sandboxes } from "./views/sandboxes/index.tsx";
import { Secrets } from "./views/secrets/index.tsx";
import { Tenants } from "./views/tenants/index.tsx";
import { Tokens } from "./views/tokens/index.tsx";

const VIEWS = [
  { title: "Overview", path: "/", View: Overview },
  { title: "Sandboxes", path: "/sandboxes", View: Sandboxes },
  { title: "Approvals", path: "/approvals", View: Approvals },
  { title: "Runners", path: "/runners", View: Runners },
  { title: "Tokens", path: "/tokens", View: Tokens },
  { title: "Tenants", path: "/tenants", View: Tenants },
  { title: "Profiles", path: "/profiles", View: Profiles },
  { title: "Secrets", path: "/secrets", View: Secrets },
  { title: "Audit", path: "/audit", View: Audit },
  { title: "API", path: "/reference", View: Reference },
];

const TOKEN = "sandplane.token";

export function App(): ReactNode {
  const [at] = useLocation();
  const [token, setToken] = useState(() => sessionStorage.getItem(TOKEN));
  const signOut = useCallback(() => {
    sessionStorage.removeItem(TOKEN);
    setToken(null);
  }, []);
  const signedIn = (next: string): void => {
    sessionStorage.setItem(TOKEN, next);
    setToken(next);
  };
  if (!token) return at === "/reference" ? <Reference /> : <SignIn signedIn={signedIn} />;
  return (
    <SessionProvider token={token} signOut={signOut}>
      <div className="shell">
        <nav aria-label="Main">
          <span className="brand">Sandplane</span>
          {VIEWS.map(({ title, path }) => (
            <Link key={path} href={path} aria-current={at === path || at.startsWith(`${path}/`) ? "page" : undefined}>
              {title}
            </Link>
          ))}
        </nav>
        <main>
          <Switch>
            {VIEWS.map(({ path, View }) => (
              <Route key={path} path={path} component={View} />
            ))}
            <Route path="/sandboxes/:id/:tab?" component={SandboxPage} />
            <Route>
              <Empty title="There is no such page">Choose one from the menu.</Empty>
            </Route>
          </Switch>
        </main>
      </div>
    </SessionProvider>
  );
}
