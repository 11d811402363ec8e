import { Readable } from "node:stream";
import type { SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import type { GitSeed, Seed } from "../../../protocol/api/sources.ts";
import { hasCode, messageOf } from "../../../protocol/errors.ts";
import { type GuestMethods, WORKSPACE } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Peer } from "../../../protocol/peer.ts";
import { PROFILES } from "../../../protocol/profiles.ts";
import type { Run } from "../run.ts";
import { clone, LeftOrigin, type Remote } from "./clone.ts";
import { loginOf } from "./credentials.ts";
import type { Dial } from "./dial.ts";
import { BadField } from "./failures.ts";
import type { ScratchGuests } from "./scratch.ts";
import { unpack } from "./unpack.ts";

/** Hosts that take a token as the password want some name with it. */
const TOKEN_USERNAME = "x-access-token";

export interface GitOptions {
  dial: Dial;
  scratch: ScratchGuests;
  signal: AbortSignal;
}

function remoteOf(git: GitSeed): Remote {
  const given = new URL(git.url);
  if (given.search) throw new BadField("invalid", "a repository's URL cannot have a query", { field: "seed.git.url" });
  const inUrl = loginOf(given);
  const [username, password] = [git.username ?? inUrl?.username, git.password ?? inUrl?.password];
  const login = username || password ? { username: username || TOKEN_USERNAME, password: password ?? "" } : undefined;
  return { url: new URL(given.origin + given.pathname), login };
}

/** A sandbox may be too small for git to run in. */
function cloneLimits({ cpus, memoryMb, diskMb }: SandboxLimits): SandboxLimits {
  const least = PROFILES.default.limits;
  return { ...least, cpus: Math.max(cpus, least.cpus), memoryMb: Math.max(memoryMb, least.memoryMb), diskMb };
}

async function refuseExisting(run: Run, folder: string, name: string): Promise<void> {
  try {
    await run.peer.request("files.stat", { path: `${folder}/${name}` });
  } catch (error) {
    if (hasCode(error, "not_found")) return;
    throw new BadField("source_failed", messageOf(error), { field: "seed.path" });
  }
  const what = name === ".git" ? "a repository" : `${name}, which the repository has too`;
  throw new BadField("source_failed", `${folder} already holds ${what}`, { field: "seed.path" });
}

async function handOver(source: Peer<GuestMethods>, run: Run, seed: Seed): Promise<void> {
  let cursor: string | undefined;
  do {
    const { result } = await source.request("files.list", { path: WORKSPACE, limit: LIMITS.filePageSize, cursor });
    await Promise.all(result.items.map(({ name }) => refuseExisting(run, seed.path ?? WORKSPACE, name)));
    cursor = result.nextCursor ?? undefined;
  } while (cursor);
  const chunks = Readable.from(source.open("archive.pack", { path: WORKSPACE }), { highWaterMark: 1 });
  const tar = chunks.map(({ bytes }) => bytes);
  await unpack(run, seed, tar);
}

/** Clones in a guest of its own, so that neither the daemon nor the sandbox runs git or holds its credentials. */
export async function seedFromGit(run: Run, seed: Seed, git: GitSeed, options: GitOptions): Promise<void> {
  const { url, login } = remoteOf(git);
  await refuseExisting(run, seed.path ?? WORKSPACE, ".git");
  const attempt = (remote: Remote): Promise<void> =>
    options.scratch.use(cloneLimits(run.limits), options.signal, async (peer) => {
      await clone(peer, remote, git, options.dial);
      await handOver(peer, run, seed);
    });
  await attempt({ url, login }).catch(async (left) => {
    if (!(left instanceof LeftOrigin)) throw left;
    await attempt({ url, login: undefined }).catch((error) => {
      error.message += ` (it redirects to ${left.message}, which is not given the credentials)`;
      throw error;
    });
  });
}
