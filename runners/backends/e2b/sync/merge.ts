import { messageOf } from "../../../../protocol/errors.ts";
import { type Entry, leadsOut, type Side } from "./side.ts";

const PARALLEL_FILES = 32;
const ROUNDS = 3;

type Name = "host" | "sandbox";
export type Sides = Record<Name, Side>;
/** By path, the two stamps from when both sides last had the same. */
export type Agreed = Map<string, Record<Name, string>>;

interface View {
  entries: Map<string, Entry>;
  /** What has changed, and the folders that hold something new. */
  changed: Set<string>;
}

const opposite = (name: Name): Name => (name === "host" ? "sandbox" : "host");
const withFolders = (path: string): string[] => path.split("/").map((_, at, all) => all.slice(0, at + 1).join("/"));

function viewOf(name: Name, listed: Entry[], agreed: Agreed): View {
  const entries = new Map(listed.map((entry) => [entry.path, entry]));
  const changed = new Set([...agreed.keys()].filter((path) => !entries.has(path)));
  for (const entry of listed) {
    if (entry.stamp === agreed.get(entry.path)?.[name]) continue;
    if (name === "sandbox" && entry.kind === "link" && leadsOut(entry)) entry.kind = "other";
    if (entry.kind !== "other") for (const path of withFolders(entry.path)) changed.add(path);
  }
  return { entries, changed };
}

/** Returns whether all is settled. `agreed` follows each step, so a round that fails can be taken up again. */
async function round(sides: Sides, agreed: Agreed, writable: boolean): Promise<boolean> {
  const [onHost, inSandbox] = await Promise.all([sides.host.scan(), sides.sandbox.scan()]);
  // A mount point that was moved away says nothing about its files.
  if (!inSandbox) agreed.clear();
  const views = { host: viewOf("host", onHost ?? [], agreed), sandbox: viewOf("sandbox", inSandbox ?? [], agreed) };
  const { host, sandbox } = views;
  const isOther = (path: string): boolean => [host, sandbox].some(({ entries }) => entries.get(path)?.kind === "other");
  const paths = [...new Set([...host.changed, ...sandbox.changed])].filter((path) => !withFolders(path).some(isOther));
  const steps: Array<{ path: string; from: Name; source: Entry | undefined; old: Entry | undefined }> = [];
  const setAside = new Set<string>();

  for (const path of paths.sort()) {
    const [ours, theirs] = [host.entries.get(path), sandbox.entries.get(path)];
    const onBoth = host.changed.has(path) && sandbox.changed.has(path);
    if (withFolders(path).some((each) => setAside.has(each)) || (!ours && !theirs)) agreed.delete(path);
    else if (ours && theirs && (onBoth || ours.kind === "folder") && (await areAlike(sides, ours, theirs)))
      agreed.set(path, { host: ours.stamp, sandbox: theirs.stamp });
    else if (ours && theirs && onBoth && writable) {
      // The host's keeps the name, and the next round carries each to the other side.
      await sides.sandbox.setAside(theirs);
      setAside.add(path);
      for (const each of agreed.keys()) if (withFolders(each).includes(path)) agreed.delete(each);
    } else {
      // A change outweighs a deletion.
      const from = writable && sandbox.changed.has(path) && (theirs || !onBoth) ? "sandbox" : "host";
      steps.push({ path, from, source: views[from].entries.get(path), old: views[opposite(from)].entries.get(path) });
    }
  }

  let settled = setAside.size === 0;
  let failure: Error | undefined;
  const failed = (path: string) => (error: unknown) => {
    const cause = messageOf(error).replace(/, \w+ '\/proc\/.*/s, "");
    failure ??= new Error(`${Buffer.from(path, "latin1")}: ${cause}`);
  };
  for (const step of steps.toReversed()) {
    const { path, from, source, old } = step;
    if (!old || old.kind === source?.kind) continue;
    if (await sides[opposite(from)].remove(old).catch(failed(path))) {
      agreed.delete(path);
      step.old = undefined;
    } else settled = false;
  }
  const copy = async ({ path, from, source, old }: (typeof steps)[number]): Promise<void> => {
    if (!source || (old && old.kind !== source.kind)) return;
    const stamp = await sides[opposite(from)]
      .put(source, old?.stamp ?? null, sides[from].read(source))
      .catch(failed(path));
    if (stamp) agreed.set(path, { host: stamp, sandbox: stamp, [from]: source.stamp });
    else settled = false;
  };
  const depthOf = ({ path, source }: (typeof steps)[number]): number =>
    source?.kind === "folder" ? path.split("/").length : Number.MAX_SAFE_INTEGER;
  for (const [, level] of [...Map.groupBy(steps, depthOf)].sort(([a], [b]) => a - b)) {
    const queue = level.values();
    const work = async (): Promise<void> => {
      for (const step of queue) await copy(step);
    };
    await Promise.all(Array.from({ length: PARALLEL_FILES }, work));
  }
  if (failure) throw Object.assign(failure, { mayPass: true });
  return settled;
}

async function areAlike(sides: Sides, ours: Entry, theirs: Entry): Promise<boolean> {
  if (ours.kind !== theirs.kind || ours.size !== theirs.size) return false;
  if (ours.kind !== "file") return ours.stamp === theirs.stamp;
  return (await sides.host.digest(ours)) === (await sides.sandbox.digest(theirs));
}

/** Carries each side's changes to the other, or for a mount that is not writable, makes the sandbox's like the host's. */
export async function merge(sides: Sides, agreed: Agreed, writable: boolean): Promise<void> {
  for (let left = ROUNDS - 1; left >= 0; left--) {
    try {
      if (await round(sides, agreed, writable)) return;
    } catch (error) {
      // A file may have gone since it was listed.
      if (left === 0 || !(error as { mayPass?: boolean }).mayPass) throw error;
    }
  }
}
