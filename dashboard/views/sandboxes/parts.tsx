import type { ReactNode } from "react";
import type { Network, Sandbox, SandboxState } from "../../../client/sdk/index.ts";
import { showMegabytes } from "../../ui/meter.tsx";
import { Badge, type Tone } from "../../ui/notes.tsx";
import { Text } from "../../ui/text.tsx";

export const STATES: Record<SandboxState, Tone> = {
  starting: "warn",
  running: "good",
  paused: "warn",
  stopped: "plain",
  failed: "bad",
  deleted: "plain",
};

export const showSize = ({ limits }: Sandbox): string => `${limits.cpus} cpu · ${showMegabytes(limits.memoryMb)}`;
export const showNetwork = (network: Network): string =>
  typeof network === "string" ? network : `only ${network.allow.join(", ")}`;

export function State({ state }: { state: SandboxState }): ReactNode {
  return <Badge tone={STATES[state]}>{state}</Badge>;
}

export function Labels({ labels }: { labels: Record<string, string> }): ReactNode {
  return (
    <span className="labels">
      {Object.entries(labels).map(([key, value]) => (
        <code key={key}>
          <Text>{`${key}=${value}`}</Text>
        </code>
      ))}
    </span>
  );
}
