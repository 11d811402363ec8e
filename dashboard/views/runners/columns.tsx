import type { Runner } from "../../../client/sdk/index.ts";
import { meterColumns } from "../../ui/meter.tsx";
import { Named } from "../../ui/names.tsx";
import { Badge } from "../../ui/notes.tsx";
import type { Columns } from "../../ui/table.tsx";

const TONES = { online: "good", pending: "plain", offline: "bad", revoked: "bad" } as const;

/** What a runner offers if its operator set no limit. */
const ANY_CPUS = 1e6;

export const RUNNER_COLUMNS: Columns<Runner> = {
  Runner: ({ name, id }) => <Named name={name} id={id} />,
  State: ({ state, draining }) => (
    <div className="row tight">
      <Badge tone={TONES[state]}>{state === "pending" ? "not joined" : state}</Badge>
      {draining && <Badge tone="warn">draining</Badge>}
    </div>
  ),
  Isolation: ({ isolation }) => (isolation === "host" ? <Badge tone="bad">none</Badge> : (isolation ?? "–")),
  ...meterColumns<Runner>(({ state, capacity }) =>
    state === "pending" ? null : { ...capacity, cpus: capacity.cpus < ANY_CPUS ? capacity.cpus : null },
  ),
};
