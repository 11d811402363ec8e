import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Metrics as Sample, SandboxHandle, SandboxLimits } from "../../../client/sdk/index.ts";
import { showDuration } from "../../ui/format.tsx";
import { showMegabytes } from "../../ui/meter.tsx";
import { Empty, ErrorNote } from "../../ui/notes.tsx";
import { Card } from "../../ui/page.tsx";

const SAMPLE_MS = 2000;
const SAMPLES = 60;

const GAUGES: Array<{ title: string; name: keyof SandboxLimits; show(value: number): string }> = [
  { title: "CPUs", name: "cpus", show: (cpus) => `${Number(cpus.toFixed(2))}` },
  { title: "Memory", name: "memoryMb", show: showMegabytes },
  { title: "Processes and threads", name: "pids", show: String },
  { title: "Disk", name: "diskMb", show: showMegabytes },
];

/** Each share is of the limit, which is the top edge. */
function Trend({ shares }: { shares: number[] }): ReactNode {
  const line = shares.map((share, at) => `${at},${(1 - Math.min(1, share)) * 100}`).join(" ");
  const last = shares.length - 1;
  return (
    <svg className="trend" viewBox={`0 0 ${Math.max(1, last)} 100`} preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`0,100 ${line} ${last},100`} />
      <polyline points={line} />
    </svg>
  );
}

export function Metrics({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const { data: samples = [], error } = useQuery({
    queryKey: ["metrics", sandbox.id],
    async queryFn({ client, queryKey, signal }): Promise<Sample[]> {
      const sample = await sandbox.metrics({ signal });
      return [...(client.getQueryData<Sample[]>(queryKey) ?? [sample]), sample].slice(-SAMPLES);
    },
    refetchInterval: SAMPLE_MS,
    gcTime: 0,
  });
  const now = samples.at(-1);
  if (!now) return error ? <ErrorNote error={error} /> : <p className="muted loading">Loading…</p>;
  if (now.state === "stopped")
    return <Empty title="A stopped sandbox uses no cpu or memory">Resume it to see its metrics.</Empty>;
  return (
    <>
      <ErrorNote error={error} />
      <div className="grid details">
        {GAUGES.map(({ title, name, show }) => (
          <Card key={name} title={title}>
            <p className="reading">
              <strong>{now[name] === null ? "unknown" : show(now[name])}</strong> of {show(now.limits[name])}
            </p>
            <Trend shares={samples.map((sample) => (sample[name] ?? 0) / sample.limits[name])} />
          </Card>
        ))}
      </div>
      <p className="muted">
        Sampled every {showDuration(SAMPLE_MS)} while this tab is open, for the last {showDuration(SAMPLES * SAMPLE_MS)}
        . It has used {showDuration(now.cpuSeconds * 1000)} of cpu time since it started.
      </p>
    </>
  );
}
