// Tries several patches at once, each in its own fork of one clone, and keeps the first that passes the tests.
import { readFile } from "node:fs/promises";
import { type SandboxHandle, Sandplane } from "sandplane";

const [url, testCommand, ...patches] = process.argv.slice(2);
if (!url || !testCommand || patches.length === 0) {
  console.error("usage: node attempts.ts GIT_URL TEST_COMMAND PATCH...");
  process.exit(2);
}

// Whatever this program leaves behind, even if it is killed, goes after an hour.
const ttlMs = 3_600_000;

async function attempt(source: SandboxHandle, patch: string, test: string): Promise<SandboxHandle | undefined> {
  const stdin = await readFile(patch);
  const fork = await source.fork({ ttlMs });
  const { end, stderr } = await (await fork.start(`git apply && (${test})`, { stdin, timeoutMs: 600_000 })).wait();
  const passed = end.reason === "exited" && end.exitCode === 0;
  console.log(`${patch}: ${passed ? "passed" : `failed: ${stderr.trim().split("\n").at(-1) || end.reason}`}`);
  if (passed) return fork;
  await fork.delete();
  return undefined;
}

// The runner does the cloning, so the sandboxes need no network.
const source = await new Sandplane().sandboxes.create({ seed: { git: { url, depth: 1 } }, ttlMs });
try {
  const forks = await Promise.all(patches.map((patch) => attempt(source, patch, testCommand)));
  const [kept, ...others] = forks.filter((fork) => fork !== undefined);
  await Promise.all(others.map((fork) => fork.delete()));
  console.log(kept ? `kept ${patches[forks.indexOf(kept)]} for an hour, in ${kept.id}` : "no patch passed");
  process.exitCode = kept ? 0 : 1;
} finally {
  await source.delete();
}
