import { realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import type { MountRoot } from "../../protocol/api/runners.ts";
import type { Mount } from "../../protocol/api/sandboxes.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { WORKSPACE } from "../../protocol/guest.ts";
import { isWithin } from "../../protocol/paths.ts";
import type { CheckedMount } from "../backends/backend.ts";
import { PACKAGE } from "../backends/package.ts";

const SYSTEM_FOLDERS = "bin boot dev etc lib lib32 lib64 libx32 proc run sbin sys usr var/run".split(" ");
const ENGINE_STATE = ["/var/lib/docker", "/var/lib/containerd", "/var/lib/containers"];
const USER_ENGINE_STATE = [".docker", ".local/share/docker", ".local/share/containers"];
/** Once installed, the packages that it runs on lie beside it. */
const CODE = PACKAGE.replace(/(\/node_modules)\/.*/, "$1");

const GRANT = /^\s*([^:\s]+):(\/.*?)(?::(ro|rw))?\s*$/i;

export const GrantedRoot = z
  .string()
  .regex(GRANT, "must be TENANT_ID:/FOLDER, with :rw after it to allow writing")
  .transform((text): MountRoot => {
    const [, tenantId = "", path = "", mode = ""] = GRANT.exec(text) ?? [];
    return { tenantId, path: resolve(path), mode: mode.toLowerCase() === "rw" ? "rw" : "ro" };
  });

function real(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** What no sandbox may get, nor any folder above: `own` is the runner's state, its secrets and its engine's socket. */
export function closedPaths(own: Array<string | undefined>): string[] {
  const paths = [
    ...SYSTEM_FOLDERS.map((name) => `/${name}`),
    ...ENGINE_STATE,
    ...USER_ENGINE_STATE.map((name) => process.env.HOME && join(process.env.HOME, name)),
    ...[
      CODE,
      process.execPath,
      process.env.XDG_RUNTIME_DIR,
      process.env.DOCKER_HOST,
      process.env.CONTAINER_HOST,
      ...own,
    ],
  ];
  return paths.flatMap((path) => (path ? resolve(path.replace(/^unix:\/\//, "")) : []));
}

/** The operator's rules on which of the host's files a tenant's sandboxes may have. */
export class MountRules {
  readonly roots: MountRoot[];
  readonly #closed: string[];

  constructor(roots: MountRoot[], closed: string[]) {
    this.roots = roots;
    this.#closed = closed;
  }

  /** Checked at each start, so a grant that has been taken back holds no more. */
  check(tenantId: string, mounts: Mount[]): CheckedMount[] {
    return mounts.map((mount, index) => {
      const field = `mounts.${index}.path`;
      const refusal = (why: string): SandplaneError =>
        new SandplaneError("forbidden", `${field}: ${mount.path} ${why}`, { field });
      const path = real(mount.path);
      const stats = path && statSync(path, { bigint: true });
      // Read again, so that the file is the one that the path led to. One answer for all, so that links reveal nothing.
      if (!path || !stats || real(path) !== path || !this.#granted(tenantId, path, mount.mode)) {
        throw refusal(`does not exist, or leads outside the roots that this tenant may mount ${mount.mode}`);
      }
      const closed = this.#closed.flatMap((each) => [each, real(each) ?? each]);
      if (closed.some((each) => isWithin(each, path) || isWithin(path, each))) {
        throw refusal("is, holds or is inside a system folder, an engine's socket or the runner's own files");
      }
      if (!stats.isDirectory() && !stats.isFile()) throw refusal("is neither a folder nor a regular file");
      if (stats.isFile() && mount.target === WORKSPACE) throw refusal(`is a file, so it cannot be ${WORKSPACE}`);
      return { ...mount, path, isFolder: stats.isDirectory(), device: stats.dev, inode: stats.ino };
    });
  }

  /** Roots that lead through a link. They grant nothing, because a sandbox may have planted that link. */
  get linkedRoots(): string[] {
    return this.roots.map(({ path }) => path).filter((path) => (real(path) ?? path) !== path);
  }

  #granted(tenantId: string, path: string, mode: Mount["mode"]): boolean {
    return this.roots.some(
      (root) => root.tenantId === tenantId && (mode === "ro" || root.mode === "rw") && isWithin(root.path, path),
    );
  }
}
