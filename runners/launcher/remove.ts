import { run } from "./run.ts";

/** `rm` copes with paths longer than the kernel's limit, which a recursive removal by name does not. */
export async function remove({ path }: { path: string }): Promise<null> {
  if ((await run("rm", "-rf", "--", path)) === undefined) return null;
  // An ordinary user cannot empty a folder that was made read-only, as Go's module cache is.
  await run("chmod", "-R", "u+rwx", "--", path);
  const complaint = await run("rm", "-rf", "--", path);
  if (complaint !== undefined) throw new Error(complaint);
  return null;
}
