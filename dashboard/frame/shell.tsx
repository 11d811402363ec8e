import { type ReactNode, useEffect, useRef } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { useSession } from "../session.tsx";
import { Empty } from "../ui/notes.tsx";
import { Boundary } from "./boundary.tsx";
import { Menu } from "./menu.tsx";
import { SandboxPage, VIEWS } from "./views.ts";

export function Shell(): ReactNode {
  const { self, can } = useSession();
  const views = VIEWS.filter(({ scope, wide }) => (!scope || can(scope)) && !(wide && self.sandboxId));
  // The tabs of a sandbox are one page.
  const page = useLocation()[0].split("/", 3).join("/");
  const main = useRef<HTMLElement>(null);
  const previous = useRef(page);

  useEffect(() => {
    if (previous.current === page) return;
    previous.current = page;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);

  return (
    <div className="shell">
      {/* A link would change the fragment, which is the route. */}
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <Menu views={views} />
      <main ref={main} tabIndex={-1}>
        <Boundary key={page}>
          <Switch>
            {can("read") && <Route path="/sandboxes/:id/:tab?" component={SandboxPage} />}
            {views.map(({ path, Content }) => (
              <Route key={path} path={path === "/reference" ? `${path}/*?` : path}>
                <Content />
              </Route>
            ))}
            <Route path="/">
              <Redirect
                to={self.sandboxId && can("read") ? `/sandboxes/${self.sandboxId}` : `${views[0]?.path}`}
                replace
              />
            </Route>
            <Route>
              <Empty title="There is no such page for this token">
                Choose one from the menu, or sign in with a token that has more scopes.
              </Empty>
            </Route>
          </Switch>
        </Boundary>
      </main>
    </div>
  );
}
