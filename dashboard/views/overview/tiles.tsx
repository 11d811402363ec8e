import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Summary } from "../../../client/sdk/index.ts";
import { Meter, RESOURCES, showCount } from "../../ui/meter.tsx";
import { Card } from "../../ui/page.tsx";

export function Tiles({ summary: { sandboxes, used, quota } }: { summary: Summary }): ReactNode {
  const others = Object.entries(sandboxes).filter(
    ([state, count]) => count > 0 && !["running", "deleted"].includes(state),
  );
  return (
    <div className="tiles">
      <Card title="Live sandboxes" actions={<Link href="/sandboxes">All</Link>}>
        <p className="muted">
          <strong className="figure">{showCount(sandboxes.running)}</strong> running
          {others.map(([state, count]) => `, ${showCount(count)} ${state}`)}
        </p>
      </Card>
      <Card title="Usage against quota">
        <div className="gauges">
          {RESOURCES.map(({ key, label, show }) => (
            <div key={key}>
              <small className="muted">{label}</small>
              <Meter label={label} used={used[key]} of={quota[key]} show={show} />
            </div>
          ))}
          <div>
            <small className="muted">CPU seconds today</small>
            <Meter label="CPU seconds today" used={used.cpuSecondsToday} of={quota.cpuSecondsPerDay} />
          </div>
        </div>
      </Card>
    </div>
  );
}
