import type { ReactNode } from "react";
import type { Quota } from "../../client/sdk/index.ts";
import { showBytes } from "./format.tsx";

export const showCount = (count: number): string => count.toLocaleString("en", { maximumFractionDigits: 1 });
export const showMegabytes = (megabytes: number): string => showBytes(megabytes * 2 ** 20);

interface Props {
  label: string;
  /** Null if this token may not know. */
  used: number | null | undefined;
  /** Null for no limit. */
  of: number | null;
  show?(amount: number): string;
}

export function Meter({ label, used, of, show = showCount }: Props): ReactNode {
  if (used === null || used === undefined) return of === null ? "no limit" : show(of);
  if (of === null)
    return (
      <div className="meter">
        <span>
          {show(used)} <span className="muted">with no limit</span>
        </span>
      </div>
    );
  const share = of > 0 ? used / of : 0;
  return (
    <div className={`meter ${share >= 1 ? "bad" : share >= 0.8 ? "warn" : ""}`}>
      <span>
        {show(used)} <span className="muted">of {show(of)}</span>
      </span>
      <progress aria-label={label} value={share} />
    </div>
  );
}

export const RESOURCES = [
  { key: "sandboxes", label: "Sandboxes", show: showCount },
  { key: "cpus", label: "CPUs", show: showCount },
  { key: "memoryMb", label: "Memory", show: showMegabytes },
] as const;

/** A table's columns for how much of each resource is taken. */
export function meterColumns<Item extends { used: Quota | null }>(
  limitOf: (item: Item) => Record<keyof Quota, number | null> | null,
): Record<string, (item: Item) => ReactNode> {
  return Object.fromEntries(
    RESOURCES.map(({ key, label, show }) => [
      label,
      (item: Item) => {
        const limit = limitOf(item);
        return limit ? <Meter label={label} used={item.used?.[key]} of={limit[key]} show={show} /> : "–";
      },
    ]),
  );
}
