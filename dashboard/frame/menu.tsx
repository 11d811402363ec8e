import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { usePlane, useSession } from "../session.tsx";
import { When } from "../ui/format.tsx";
import { Badge } from "../ui/notes.tsx";
import { Text } from "../ui/text.tsx";
import { pendingQuery } from "../views/approvals/pending.ts";
import { useLive } from "./live.ts";
import type { View } from "./views.ts";

function Waiting(): ReactNode {
  const { data } = useQuery(pendingQuery(usePlane()));
  if (!data?.items.length) return null;
  return (
    <Badge tone="warn">
      {data.items.length}
      {data.nextCursor && "+"}
      <span className="for-readers"> waiting</span>
    </Badge>
  );
}

function Account(): ReactNode {
  const { self, signOut } = useSession();
  const isLive = useLive();
  return (
    <section className="account" aria-label="Signed in as">
      <div>
        <strong>
          <Text>{self.name}</Text>
        </strong>
        <p className="muted">
          in <Text>{self.tenantName}</Text>
          {self.expiresAt && ", ends "}
          {self.expiresAt && <When at={self.expiresAt} />}
        </p>
      </div>
      <span className={`dot ${isLive ? "good" : "plain"}`}>{isLive ? "Live" : "Not live"}</span>
      <button type="button" onClick={() => signOut()}>
        Sign out
      </button>
    </section>
  );
}

export function Menu({ views }: { views: View[] }): ReactNode {
  const [at] = useLocation();
  return (
    <header className="menu">
      <span className="brand">Sandplane</span>
      <nav aria-label="Main">
        {views.map(({ title, path, icon }) => (
          <Link key={path} href={path} aria-current={at === path || at.startsWith(`${path}/`) ? "page" : undefined}>
            <svg viewBox="0 0 24 24" aria-hidden="true">
              <path d={icon} />
            </svg>
            {title} {path === "/approvals" && <Waiting />}
          </Link>
        ))}
      </nav>
      <Account />
    </header>
  );
}
