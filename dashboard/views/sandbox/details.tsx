import type { ReactNode } from "react";
import { Link } from "wouter";
import type { SandboxHandle } from "../../../client/sdk/index.ts";
import { showDuration, When } from "../../ui/format.tsx";
import { showMegabytes } from "../../ui/meter.tsx";
import { Card } from "../../ui/page.tsx";
import { Text } from "../../ui/text.tsx";
import { Labels, showNetwork } from "../sandboxes/parts.tsx";

/** Leaves out what is empty. */
function Facts({ title, facts }: { title: string; facts: Record<string, ReactNode> }): ReactNode {
  return (
    <Card title={title}>
      <dl className="fields">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{typeof value === "string" ? <Text>{value}</Text> : value}</dd>
              </div>
            ),
        )}
      </dl>
    </Card>
  );
}

const labelsOf = (labels: Record<string, string>): ReactNode =>
  Object.keys(labels).length > 0 && <Labels labels={labels} />;
const showMode = (isReadOnly: boolean): string => (isReadOnly ? "read-only" : "writable");

export function Details({ sandbox: { info } }: { sandbox: SandboxHandle }): ReactNode {
  const { limits, enforcement } = info;
  const limit = (name: keyof typeof limits, shown = `${limits[name]}`): string =>
    `${shown}, ${enforcement[name] === "none" ? "not enforced" : `kept by the ${enforcement[name]}`}`;
  return (
    <div className="grid details">
      <Facts
        title="Identity"
        facts={{
          Id: <code>{info.id}</code>,
          Name: info.name,
          Labels: labelsOf(info.labels),
          Profile: info.profile,
          Image: info.image,
          Runner: <code>{info.runnerId}</code>,
          "Runner labels": labelsOf(info.runnerLabels),
          "Fork of": info.forkOf && <Link href={`/sandboxes/${info.forkOf}`}>{info.forkOf}</Link>,
          Snapshot: info.snapshot,
        }}
      />
      <Facts
        title="Policy"
        facts={{
          Isolation: info.isolation,
          "Fell back": info.fallbackReason,
          Tier: info.tier,
          Network: showNetwork(info.network),
          Files: `${showMode(info.readOnlyRoot)} root, ${showMode(info.readOnlyWorkspace)} workspace`,
          "Root user": info.allowRoot ? "allowed" : "not allowed",
          Secrets: info.secrets.join(", "),
          Tools: info.tools?.join(", "),
          Mounts: info.mounts.map(({ path, target, mode }) => `${path} at ${target} (${mode})`).join(", "),
        }}
      />
      <Facts
        title="Limits"
        facts={{
          CPUs: limit("cpus"),
          Memory: limit("memoryMb", showMegabytes(limits.memoryMb)),
          Processes: limit("pids"),
          Disk: limit("diskMb", showMegabytes(limits.diskMb)),
        }}
      />
      <Facts
        title="Lifetime"
        facts={{
          Created: <When at={info.createdAt} />,
          [info.onTtl === "pause" ? "Pauses" : "Expires"]: <When at={info.expiresAt} />,
          "Stops if idle": info.idleMs ? `after ${showDuration(info.idleMs)}` : "never",
          [`Why ${info.state}`]: info.reason,
        }}
      />
    </div>
  );
}
