import type { ReactNode } from "react";
import { Link } from "wouter";
import { usePlane } from "../../session.tsx";
import { Badge } from "../../ui/notes.tsx";
import { Card } from "../../ui/page.tsx";
import { Copyable } from "../../ui/text.tsx";

export function FirstRun({ hasRunner }: { hasRunner: boolean }): ReactNode {
  const { url } = usePlane();
  return (
    <Card title="Get started">
      <ol className="steps">
        <li>
          <h3>Connect a runner {hasRunner && <Badge tone="good">done</Badge>}</h3>
          <p className="muted">
            Sandboxes run on your own Linux machines. <Link href="/runners">Add a runner</Link> with one command.
          </p>
        </li>
        <li>
          <h3>Create a token</h3>
          <p className="muted">
            Make one for your agent or your shell under <Link href="/tokens">Tokens</Link>.
          </p>
        </li>
        <li>
          <h3>Run a command</h3>
          <p className="muted">
            Use that token below, or <Link href="/sandboxes">create a sandbox here</Link> and open its terminal.
          </p>
          <Copyable>{`export SANDPLANE_URL=${url} SANDPLANE_TOKEN=your-token\nsandplane run -- uname -a`}</Copyable>
        </li>
      </ol>
    </Card>
  );
}
