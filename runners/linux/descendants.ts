import { readdirSync, readFileSync } from "node:fs";

function parentOf(pid: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    return Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[1]);
  } catch {
    // It has ended.
    return undefined;
  }
}

/** Parents come before their children. */
export function descendantsOf(ancestor: number): number[] {
  const children = Map.groupBy(readdirSync("/proc").map(Number).filter(Boolean), parentOf);
  const found = new Set(children.get(ancestor));
  for (const pid of found) for (const child of children.get(pid) ?? []) found.add(child);
  return [...found];
}
