import type { GuestBoot } from "../../../protocol/guest.ts";
import type { EntryPlan, Launch } from "../../../protocol/launcher.ts";
import type { Shape } from "../backend.ts";
import { ENTRY_SCRIPT, guestCommand, withOwnLibraries } from "../runtime.ts";
import type { Ids } from "./ids.ts";
import { type Entry, type Jail, startWithRoot } from "./jail.ts";
import { bindsOf, type Layout } from "./layout.ts";
import { Plan } from "./plan.ts";

interface Wanted {
  jail: Jail;
  program: string;
  ids: Ids;
  layout: Layout;
  shape: Shape;
  boot: GuestBoot;
  tag: string;
  /** Whether the guest will run nothing. */
  trial: boolean;
}

/** Chooses the way into a sandbox: straight to the guest where the jail can lay it out, and else through the entry. */
export function startOf({
  jail,
  program,
  ids,
  layout,
  shape,
  boot,
  tag,
  trial,
}: Wanted): Omit<Launch, "cgroup" | "disk"> {
  const { image, readOnlyRoot, readOnlyWorkspace, allowRoot, mounts } = shape;
  const { runtime } = layout;
  if (jail.startGuest && readOnlyRoot && !allowRoot && mounts.length === 0) {
    const shared = image.shared.map((path) => ({ path, target: path, readOnly: true }));
    const binds = [
      { path: layout.root, target: "/", readOnly: true },
      ...shared,
      ...bindsOf(layout, readOnlyWorkspace),
    ];
    return jail.startGuest(program, ids, binds, guestCommand(runtime, image, boot, tag));
  }
  const plan = new Plan(layout, shape, ids.owner, !trial);
  // Never the image's libraries, which the sandbox may have replaced.
  const guest = guestCommand(runtime, { shared: [] }, boot, tag);
  const entry: Entry = {
    ids,
    trees: plan.trees.length,
    command: (reach, bare) => {
      const whole: EntryPlan = { bare, steps: plan.steps(reach), forbiddenModes: plan.forbiddenModes };
      const reached = { ...runtime, folder: reach(runtime.folder), bun: reach(runtime.bun) };
      return [...withOwnLibraries(reached, ENTRY_SCRIPT), JSON.stringify(whole), ...guest];
    },
  };
  return { ...(allowRoot ? startWithRoot(entry) : jail.startEntry(program, entry)), trees: plan.trees };
}
