import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { USER } from "../../../protocol/guest.ts";
import type { Image, Shape } from "../backend.ts";
import { type EngineApi, unlessStatus } from "./api.ts";
import type { Bind } from "./containers.ts";

/** Whose an image's files are in a container. Each takes an import of its own, when it is first needed. */
const OWNERS = ["image", "user"] as const;
type Owner = (typeof OWNERS)[number];

/** A writable root would be of no use to a sandbox that cannot be root, unless it were the user's. */
export const ownerFor = ({ readOnlyRoot, allowRoot }: Shape): Owner => (readOnlyRoot || allowRoot ? "image" : "user");

async function* tarOf({ root, shared }: Image, withShared: boolean, owner: Owner): AsyncGenerator<Uint8Array> {
  const folders = withShared ? shared.map((folder) => folder.slice(1)) : [];
  // An ordinary user's store cannot keep owners. What it unpacked is its own, and in a sandbox must be root's.
  const id = { user: USER.id, image: process.getuid?.() === 0 ? undefined : 0 }[owner];
  const args = [
    ...["--create", "--numeric-owner"],
    ...(id === undefined ? [] : [`--owner=${id}`, `--group=${id}`]),
    // The root has an empty folder for each, and Docker refuses an archive that names a path twice.
    ...["--anchored", ...folders.map((folder) => `--exclude=./${folder}`)],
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

  nameOf(id: string, owner: Owner = "image"): string {
    return `${this.#repository}:${id}-${owner}${this.#withShared ? "-whole" : ""}`;
  }

  /** What the import leaves out. */
  bindsOf({ shared }: Image): Bind[] {
    return this.#withShared ? [] : shared.map((folder) => ({ source: folder, target: folder }));
  }

  /** Asks the engine each time, because its operator may have pruned it. */
  prepare(image: Image, owner: Owner = "image"): Promise<void> {
    const name = this.nameOf(image.id, owner);
    const pending = this.#imports.get(name) ?? this.#import(image, owner).finally(() => this.#imports.delete(name));
    this.#imports.set(name, pending);
    return pending;
  }

  /** The engine refuses while a container still has it. */
  async drop(id: string): Promise<void> {
    for (const owner of OWNERS)
      await this.#api.call("DELETE", `/images/${this.nameOf(id, owner)}`).catch(unlessStatus(404));
  }

  async #import(image: Image, owner: Owner): Promise<void> {
    const name = this.nameOf(image.id, owner);
    if (await this.#api.call("GET", `/images/${name}/json`).catch(unlessStatus(404))) return;
    await this.#api.upload(`/images/create?fromSrc=-&repo=${name}`, tarOf(image, this.#withShared, owner));
  }
}
