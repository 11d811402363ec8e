/** Runs a program of the host. Resolves with what it complained of, if it failed. */
export async function run(...cmd: string[]): Promise<string | undefined> {
  const child = Bun.spawn({ cmd, cwd: "/", env: { PATH: process.env.PATH }, stdio: ["ignore", "ignore", "pipe"] });
  const complaint = await child.stderr.text();
  return (await child.exited) === 0 ? undefined : complaint.slice(0, 500);
}
