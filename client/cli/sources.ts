import { readFileSync, statSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Artifact, GitSeed, SandboxHandle, SeedOptions } from "../sdk/index.ts";
import { INLINE_TARBALL_BYTES } from "../sdk/seed.ts";
import { amount } from "./values.ts";

export interface SeedFlags {
  git?: string;
  ref?: string;
  depth?: number;
  tarball?: string;
  stripComponents?: number;
}

export function withSeedFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--git <url>", "clone this; a password comes from SANDPLANE_GIT_PASSWORD").conflicts("tarball"),
    )
    .option("--ref <ref>", "with --git, the branch, tag or commit")
    .option("--depth <commits>", "with --git, how much history (default: all)", amount)
    .option("--tarball <file or url>", "unpack this tar, plain or gzip")
    .option("--strip-components <count>", "with --tarball, leading folders to leave out", amount);
}

function gitSeed(text: string, { ref, depth }: SeedFlags): GitSeed {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("--git takes an http or https URL");
  if (url.password) throw new Error("--git takes no password in its URL: set SANDPLANE_GIT_PASSWORD instead");
  const username = decodeURIComponent(url.username) || undefined;
  url.username = "";
  return { url: url.href, ref, depth, username, password: process.env.SANDPLANE_GIT_PASSWORD || undefined };
}

/** How a sandbox gets its files: by a seed, or from here once it runs, for a tarball that no seed can hold. */
export interface Filling {
  seed?: SeedOptions;
  upload?(sandbox: SandboxHandle, signal?: AbortSignal): Promise<void>;
}

export function fillingOf(flags: SeedFlags, path?: string): Filling {
  const { git, ref, depth, tarball, stripComponents } = flags;
  if (git === undefined && (ref ?? depth) !== undefined) throw new Error("--ref and --depth need --git");
  if (tarball === undefined && stripComponents !== undefined) throw new Error("--strip-components needs --tarball");
  if (git !== undefined) return { seed: { git: gitSeed(git, flags), path } };
  if (tarball === undefined) return {};
  if (/^https?:\/\//i.test(tarball)) return { seed: { tarball: { url: tarball, stripComponents }, path } };
  const stats = statSync(tarball, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) throw new Error(`--tarball ${tarball} is neither a file nor an http or https URL`);
  if (stats.isFile() && stats.size === 0) throw new Error(`--tarball ${tarball} is empty`);
  if (stats.isFile() && stats.size <= INLINE_TARBALL_BYTES) {
    return { seed: { tarball: { bytes: readFileSync(tarball), stripComponents }, path } };
  }
  return {
    async upload({ files }, signal) {
      const { sendTarball } = await import("./transfer/tarball.ts");
      await sendTarball(files, { file: tarball, stripComponents, path }, signal);
    },
  };
}

export function artifact(text: string, earlier: Artifact[] = []): Artifact[] {
  // Only a comma before a field's name ends a value, since a URL may hold others.
  const fields = text.split(/,(?=(?:name|url|sha256|size)=)/).map((field) => field.split(/=(.*)/s, 2));
  const {
    url = "",
    name = URL.parse(url)?.pathname.split("/").at(-1),
    sha256,
    size,
    ...unknown
  } = Object.fromEntries(fields);
  // Commander's own error would quote the URL, which may be signed.
  if (!url || !name || !sha256 || !/^\d+$/.test(size) || Object.keys(unknown).length > 0) {
    throw new Error("give --artifact as url=URL,sha256=HEX,size=BYTES[,name=NAME]");
  }
  return [...earlier, { name, url, sha256, size: Number(size) }];
}
