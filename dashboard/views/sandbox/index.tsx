import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useParams } from "wouter";
import { hasCode, type SandboxHandle } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { Badge, Empty, ErrorNote } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { Text } from "../../ui/text.tsx";
import { State, showNetwork, showSize } from "../sandboxes/parts.tsx";
import { Details } from "./details.tsx";
import { Execs } from "./execs.tsx";
import { Files } from "./files.tsx";
import { Lifecycle } from "./lifecycle.tsx";
import { Metrics } from "./metrics.tsx";
import { Previews } from "./previews.tsx";
import { Terminal } from "./terminal.tsx";
import "./sandbox.css";

const TABS = [
  { name: "execs", title: "Execs", View: Execs, outlives: true },
  { name: "terminal", title: "Terminal", View: Terminal },
  { name: "files", title: "Files", View: Files },
  { name: "metrics", title: "Metrics", View: Metrics },
  { name: "previews", title: "Previews", View: Previews },
  { name: "details", title: "Details", View: Details, outlives: true },
];

function Tab({ sandbox, name }: { sandbox: SandboxHandle; name: string }): ReactNode {
  const tab = TABS.find((each) => each.name === name);
  const { state } = sandbox.info;
  if (!tab) return <Empty title="There is no such tab">Choose one above.</Empty>;
  if (!tab.outlives && (state === "deleted" || state === "failed")) {
    return (
      <Empty title={`This sandbox ${state === "failed" ? "has failed" : "was deleted"}`}>
        Its execs and details remain.
      </Empty>
    );
  }
  // Listing files would start it, and so keep it from ever idling while the page is open.
  if (name === "files" && state === "stopped")
    return <Empty title="This sandbox is stopped">Resume it to see its files.</Empty>;
  return <tab.View sandbox={sandbox} />;
}

export function SandboxPage(): ReactNode {
  const plane = usePlane();
  const { id, tab = "execs" } = useParams<{ id: string; tab?: string }>();
  const { data: sandbox, error } = useQuery({
    queryKey: ["sandboxes", "one", id],
    queryFn: () => plane.sandboxes.get(id),
    refetchInterval: ({ state }) => state.data?.info.state === "starting" && 1000,
  });
  if (hasCode(error, "not_found")) {
    return (
      <Empty title="There is no such sandbox">
        <p>It may belong to another tenant.</p>
        <Link href="/sandboxes">See this tenant's sandboxes</Link>
      </Empty>
    );
  }
  if (!sandbox) return error ? <ErrorNote error={error} /> : <p className="muted loading">Loading…</p>;
  const { info } = sandbox;
  const about = (
    <span className="row">
      <State state={info.state} />
      {info.tier === "read_only" && <Badge tone="warn">needs approvals</Badge>}
      {info.isolation === "host" && <Badge tone="bad">not isolated</Badge>}
      <span>
        <Text>{[info.image, showSize(info), `network ${showNetwork(info.network)}`].join(" · ")}</Text>
      </span>
    </span>
  );
  return (
    <Page key={id} title={info.name ?? id} about={about} actions={<Lifecycle sandbox={sandbox} />}>
      <ErrorNote error={error} />
      {info.state === "failed" && (
        <div className="note bad">
          <strong>
            <Text>{info.reason ?? "It has failed."}</Text>
          </strong>
          <p>Mend the cause, delete this sandbox, and create another.</p>
        </div>
      )}
      <nav className="sandbox-tabs" aria-label="Sandbox">
        {TABS.map(({ name, title }) => (
          <Link key={name} href={`/sandboxes/${id}/${name}`} aria-current={name === tab ? "page" : undefined}>
            {title}
          </Link>
        ))}
      </nav>
      <Tab sandbox={sandbox} name={tab} />
    </Page>
  );
}
