import { type ReactNode, useEffect, useRef, useSyncExternalStore } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

export interface Line {
  label: string;
  /** The name of one of the theme's colours. */
  colour: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  /** In seconds. */
  times: number[];
  lines: Line[];
  /** Counts are bars. */
  bars?: boolean;
  show(value: number): string;
}

const HEIGHT = 150;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
const DARK = matchMedia("(prefers-color-scheme: dark)");

const DATE = { month: "short", day: "numeric" } as const;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;

const showTime = (seconds: number, parts: Intl.DateTimeFormatOptions): string =>
  new Date(seconds * 1000).toLocaleString("en", parts);
const showTimes: uPlot.Axis.Values = (_, ticks, __, ___, step) =>
  ticks.map((at) => showTime(at, step < 86_400 ? CLOCK : DATE));

function onSchemeChange(changed: () => void): () => void {
  DARK.addEventListener("change", changed);
  return () => DARK.removeEventListener("change", changed);
}

/** A canvas understands neither var() nor light-dark(). */
function resolve(element: HTMLElement, name: string): string {
  element.style.outlineColor = `var(--${name})`;
  return getComputedStyle(element).outlineColor;
}

function optionsFor(element: HTMLElement, { lines, bars, show }: Props): uPlot.Options {
  const axis = { stroke: resolve(element, "muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const grid = { stroke: resolve(element, "line"), width: 1 };
  const series = lines.map(({ label, colour }): uPlot.Series => {
    const stroke = resolve(element, colour);
    const look = bars
      ? { fill: stroke, width: 0, paths: uPlot.paths.bars?.({ size: [0.7] }), points: { show: false } }
      : { width: 1.5, points: { show: true, size: 3, fill: stroke } };
    return { label, stroke, value: (_, value) => (value === null ? "–" : show(value)), ...look };
  });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 14, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: {
        range: ({ data: [[first = 0, second = 0]] }, from, to) => [
          from - (second - first) / 2,
          to + (second - first) / 2,
        ],
      },
      y: { range: (_, __, most) => [0, Math.max(1, most ?? 0) * 1.1] },
    },
    axes: [
      { ...axis, grid: { show: false }, size: 24, space: 64, values: showTimes },
      { ...axis, grid, size: bars ? 36 : 52, incrs: WHOLE_STEPS, values: (_, splits) => splits.map(show) },
    ],
    series: [{ label: "", value: (_, at) => (at === null ? "" : showTime(at, { ...DATE, ...CLOCK })) }, ...series],
  };
}

export function Chart(props: Props): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const isDark = useSyncExternalStore(onSchemeChange, () => DARK.matches);

  // biome-ignore lint/correctness/useExhaustiveDependencies: only a change of scheme needs a new plot
  useEffect(() => {
    const element = holder.current as HTMLElement;
    const made = new uPlot(optionsFor(element, props), undefined, element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    plot.current = made;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [isDark]);
  useEffect(() => plot.current?.setData([props.times, ...props.lines.map(({ values }) => values)]));

  return <div ref={holder} className="chart" role="img" aria-label={props.label} />;
}
