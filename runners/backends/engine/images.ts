import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { Image } from "../backend.ts";
import { type EngineApi, unlessStatus } from "./api.ts";
import type { Bind } from "./containers.ts";

/** The C library's loader obeys this file whatever its options say, so it would run the image's code in the guest. */
export const PRELOAD = "/etc/ld.so.preload";

async function* tarOf({ root, shared }: Image, withShared: boolean): AsyncGenerator<Uint8Array> {
  const folders = withShared ? shared.map((folder) => folder.slice(1)) : [];
  const args = [
    ...["--create", "--numeric-owner", "--anchored", `--exclude=.${PRELOAD}`],
    // An ordinary user's store cannot keep owners. What it unpacked is its own, and in a sandbox must be root's.
    ...(process.getuid?.() === 0 ? [] : ["--owner=0", "--group=0"]),
    ...[`--directory=${root}`, "."],
    // What the daemon may not read there, no sandbox could either.
    ...(folders.length > 0 ? ["--ignore-failed-read", "--directory=/", ...folders] : []),
  ];
  const tar = spawn("tar", args, { env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "pipe"] });
  await once(tar, "spawn");
  const ended = Promise.all([once(tar, "close"), text(tar.stderr)]);
  yield* tar.stdout;
  const [[code], complaint] = await ended;
  if (code !== 0) throw new Error(`could not pack ${root} for the engine: ${complaint.trim().slice(-1000)}`);
}

/** The runner's images as the engine holds them. It never pulls, so no tenant can get another's from its cache. */
export class EngineImages {
  readonly #api: EngineApi;
  readonly #repository: string;
  readonly #withShared: boolean;
  readonly #imports = new Map<string, Promise<void>>();

  constructor(api: EngineApi, runnerId: string, withShared: boolean) {
    this.#api = api;
    this.#repository = `localhost/sandplane-${runnerId}`;
    this.#withShared = withShared;
  }

  nameOf(id: string): string {
    return `${this.#repository}:${id}${this.#withShared ? "-whole" : ""}`;
  }

  /** What the import leaves out. */
  bindsOf({ shared }: Image): Bind[] {
    return this.#withShared ? [] : shared.map((folder) => ({ source: folder, target: folder }));
  }

  /** Asks the engine each time, because its operator may have pruned it. */
  prepare(image: Image): Promise<void> {
    const pending = this.#imports.get(image.id) ?? this.#import(image).finally(() => this.#imports.delete(image.id));
    this.#imports.set(image.id, pending);
    return pending;
  }

  /** The engine refuses while a container still has it. */
  async drop(id: string): Promise<void> {
    await this.#api.call("DELETE", `/images/${this.nameOf(id)}`).catch(unlessStatus(404));
  }

  async #import(image: Image): Promise<void> {
    const name = this.nameOf(image.id);
    if (await this.#api.call("GET", `/images/${name}/json`).catch(unlessStatus(404))) return;
    await this.#api.upload(`/images/create?fromSrc=-&repo=${name}`, tarOf(image, this.#withShared));
  }
}
