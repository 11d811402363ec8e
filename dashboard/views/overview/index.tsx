import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Runner, SummaryRange } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { ErrorNote } from "../../ui/notes.tsx";
import { Page } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { RUNNER_COLUMNS } from "../runners/columns.tsx";
import { Charts } from "./charts.tsx";
import { FirstRun } from "./first-run.tsx";
import { Tiles } from "./tiles.tsx";

const RANGES: [SummaryRange, string][] = [
  ["hour", "Hour"],
  ["day", "Day"],
  ["month", "Month"],
];
const SHOWN_RUNNERS = 8;
/** Time moves the charts on, with or without events. */
const REFRESH_MS = 30_000;

const isOnline = ({ state }: Runner): boolean => state === "online";

function Fleet({ runners }: { runners: Runner[] }): ReactNode {
  const troubledFirst = runners.toSorted((a, b) => Number(isOnline(a)) - Number(isOnline(b)));
  return (
    <>
      <div className="row">
        <h2>Runners</h2>
        <Link href="/runners">
          {runners.filter(isOnline).length} of {runners.length} online
        </Link>
      </div>
      <Table
        label="Runners"
        columns={RUNNER_COLUMNS}
        keyOf={({ id }) => id}
        items={troubledFirst.slice(0, SHOWN_RUNNERS)}
      />
    </>
  );
}

export function Overview(): ReactNode {
  const plane = usePlane();
  const [range, setRange] = useState<SummaryRange>("hour");
  const { data: summary, error } = useQuery({
    queryKey: ["summary", range],
    queryFn: () => plane.summary({ range }),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  const { data: runners, error: runnersError } = useQuery({
    queryKey: ["runners", "all"],
    queryFn: () => plane.runners.list().all(),
  });
  const isNew = summary && Object.values(summary.sandboxes).every((count) => count === 0) && summary.total.execs === 0;
  const picker = (
    <fieldset className="segments" aria-label="Range">
      {RANGES.map(([each, label]) => (
        <button key={each} type="button" aria-pressed={each === range} onClick={() => setRange(each)}>
          {label}
        </button>
      ))}
    </fieldset>
  );
  return (
    <Page title="Overview" actions={!isNew && picker}>
      <ErrorNote error={error ?? runnersError} />
      {!!summary?.pendingApprovals && (
        <p className="note warn">
          {summary.pendingApprovals} waiting for approval. <Link href="/approvals">Review</Link>
        </p>
      )}
      {isNew && <FirstRun hasRunner={runners?.some(isOnline) ?? false} />}
      {summary && <Tiles summary={summary} />}
      {summary && !isNew && <Charts summary={summary} />}
      {summary && runners && runners.length > 0 && <Fleet runners={runners} />}
    </Page>
  );
}
