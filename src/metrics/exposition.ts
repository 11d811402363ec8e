export const EXPOSITION = "text/plain; version=0.0.4; charset=utf-8";

export type Labels = Record<string, string>;
export type Sample = [labels: Labels, value: number];

function labelsOf(labels: Labels): string {
  const escaped = (value: string): string =>
    value.replace(/["\\\n]/g, (found) => (found === "\n" ? "\\n" : `\\${found}`));
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${escaped(value)}"`)
    .join(",");
}

/** In Prometheus's text format. Its client library keeps state in the process and needs Node, so it does not suit a Worker. */
export function gauge(name: string, help: string, samples: Sample[]): string {
  const full = `sandplane_${name}`;
  const lines = samples.map(([labels, value]) => `${full}{${labelsOf(labels)}} ${value}\n`);
  return `# HELP ${full} ${help}\n# TYPE ${full} gauge\n${lines.join("")}`;
}
