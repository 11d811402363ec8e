import { join } from "node:path";
import { ARTIFACTS, GUEST_PATHS, USER, WORKSPACE } from "../../../protocol/guest.ts";
import { BUN_IN_GUEST, type Runtime } from "../runtime.ts";

/** Host paths, as the launcher's children see them. */
export interface Layout {
  root: string;
  runtime: Runtime;
  slot: string;
  /** The folder that holds the writable ones. */
  files: string;
  cgroups: Array<[name: string, folder: string]>;
}

export interface Bind {
  path: string;
  target: string;
  readOnly: boolean;
}

/** What every sandbox has on top of its image, in the order of mounting. */
export function bindsOf({ runtime, slot, files, cgroups }: Layout, readOnlyWorkspace: boolean): Bind[] {
  const bind = (path: string, target: string, readOnly = false): Bind => ({ path, target, readOnly });
  return [
    bind(runtime.folder, GUEST_PATHS.runtime, true),
    bind(runtime.bun, BUN_IN_GUEST, true),
    bind(join(files, "workspace"), WORKSPACE, readOnlyWorkspace),
    bind(join(files, "home"), USER.home),
    bind(join(files, "tmp"), "/tmp"),
    bind(join(slot, "artifacts"), ARTIFACTS, true),
    bind(join(slot, "socket"), GUEST_PATHS.socket),
    ...cgroups.map(([name, folder]) => bind(folder, `${GUEST_PATHS.cgroup}/${name}`)),
  ];
}
