import type { ReactNode } from "react";
import type { ExecSummary, SandboxHandle } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { showBytes, showDuration, When } from "../../ui/format.tsx";
import { Empty } from "../../ui/notes.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";
import { QueryLink, useQueryValue } from "../sandboxes/address.tsx";
import { Ending, Output } from "./output.tsx";
import { RunBox } from "./run-box.tsx";

const COLUMNS: Columns<ExecSummary> = {
  Command: ({ id, command }) => (
    <QueryLink to={{ exec: id }} className="lead command">
      <code>
        <Text>{command}</Text>
      </code>
    </QueryLink>
  ),
  Result: ({ end }) => <Ending end={end} />,
  Took: ({ durationMs }) => <span className="whole">{durationMs !== null && showDuration(durationMs)}</span>,
  Output: (exec) => <span className="whole">{exec.end && showBytes(exec.stdoutBytes + exec.stderrBytes)}</span>,
  Started: ({ startedAt }) => <When at={startedAt} />,
};

export function Execs({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const chosen = useQueryValue("exec");
  const canRun = useSession().can("exec") && !["deleted", "failed"].includes(sandbox.info.state);
  return (
    <>
      {canRun && <RunBox sandbox={sandbox} />}
      {chosen && <Output key={chosen} sandbox={sandbox} id={chosen} />}
      <PagedTable
        label="Execs"
        queryKey={["execs", sandbox.id]}
        listing={sandbox.execs.list({ pageSize: 25 })}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={
          <Empty title="Nothing has run here">
            {canRun && <p>Run a command above. Those of your agents show here too, with their output as it comes.</p>}
          </Empty>
        }
      />
    </>
  );
}
