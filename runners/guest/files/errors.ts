import { type ErrorCode, messageOf, SandplaneError } from "../../../protocol/errors.ts";

const DISK_FULL = "the sandbox's disk is full: remove files, or ask for a larger limits.diskMb";

/** By errno, and then the refusals that are ours. */
const CAUSES: Record<string, [ErrorCode, string] | undefined> = {
  ENOENT: ["not_found", "no such file or folder"],
  EACCES: ["forbidden", "permission denied"],
  EPERM: ["forbidden", "operation not permitted"],
  EROFS: ["forbidden", "read-only file system"],
  ELOOP: ["forbidden", "too many symlinks, or a link in /proc, which file calls do not follow"],
  EISDIR: ["conflict", "is a folder"],
  ENOTDIR: ["conflict", "a folder is needed where there is a file"],
  EEXIST: ["conflict", "already exists"],
  ENOTEMPTY: ["conflict", "the folder is not empty"],
  EBUSY: ["conflict", "is a mount point"],
  EAGAIN: ["conflict", "a process holds a lease on it"],
  ENXIO: ["conflict", "is not a regular file"],
  EMLINK: ["conflict", "too many hard links"],
  EINVAL: ["invalid", "invalid argument"],
  ENAMETOOLONG: ["invalid", "the name is too long"],
  EFBIG: ["too_large", "the file is too large"],
  EMFILE: ["rate_limited", "too many open files"],
  ENOSPC: ["disk_full", DISK_FULL],
  EDQUOT: ["disk_full", DISK_FULL],
  IN_PROC: ["forbidden", "file calls do not reach into /proc: use an exec"],
  IN_MEMORY: ["forbidden", "file calls do not write to /dev/shm: use an exec"],
  CALLER_LEFT: ["disconnected", "the caller left"],
  INTO_ITSELF: ["invalid", "a folder cannot be moved into itself"],
  NO_XATTRS: ["not_supported", "its filesystem cannot hold metadata"],
  NO_NAME: ["invalid", "the path must end in a name"],
  TOO_DEEP: ["too_large", "its folders are nested too deeply: use an exec"],
};

/** Why a folder inside a watched or listed one may be passed over: it is gone, was replaced, or is closed to the user. */
export const PASSED_OVER = ["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "ENAMETOOLONG", "IN_PROC"];

export function missedChanges(): SandplaneError {
  return new SandplaneError(
    "output_dropped",
    "changes came faster than they were read, and some are lost: watch again",
  );
}

/** For a refusal that the kernel would give in the same case. */
export function errno(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** Whether a system call failed with one of these names, such as `ENOENT`. */
export function failedWith(error: unknown, ...names: string[]): boolean {
  return names.includes((error as { code?: string } | undefined)?.code ?? "");
}

/** What a user is told of a failed system call: their own path, and the cause. */
export function fileError(error: unknown, path: string): SandplaneError {
  if (error instanceof SandplaneError) return error;
  const name = (error as { code?: string } | undefined)?.code ?? "";
  const [code, cause] = CAUSES[name] ?? ["internal", messageOf(error)];
  return new SandplaneError(code, `${path}: ${cause}`, /^E[A-Z]+$/.test(name) ? { errno: name } : {});
}
