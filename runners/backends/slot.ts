import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GUEST_SOCKET } from "../../protocol/guest.ts";
import { LAYER } from "../../protocol/launcher.ts";

export const WRITABLE_FOLDERS = [
  { name: "workspace", mode: 0o755 },
  { name: "home", mode: 0o755 },
  { name: "tmp", mode: 0o1777 },
];

export function slotsFolder(base: string): string {
  return join(base, "slots");
}

/** One sandbox's place on the host. It has its own id because a guest started ahead has no sandbox yet. */
export class Slot {
  readonly id: string;
  readonly path: string;

  constructor(base: string, id: string) {
    this.id = id;
    this.path = join(slotsFolder(base), id);
  }

  static all(base: string): Slot[] {
    return readdirSync(slotsFolder(base)).map((id) => new Slot(base, id));
  }

  /** Names what belongs to it on a host that other runners may share. */
  tag(runnerId: string): string {
    return `sandplane-${runnerId}-${this.id}`;
  }

  get socketFolder(): string {
    return join(this.path, "socket");
  }

  /** The guest makes it in `socketFolder`. A backend that cannot hide that folder from the sandbox moves it up. */
  get socket(): string {
    const moved = join(this.path, GUEST_SOCKET);
    return existsSync(moved) ? moved : join(this.socketFolder, GUEST_SOCKET);
  }

  /** Mounted read-only in the sandbox, and on the same filesystem as the download cache. */
  get artifactsFolder(): string {
    return join(this.path, "artifacts");
  }

  /** Where there is one, it holds the writable folders. Otherwise they are in the slot itself. */
  get diskFile(): string {
    return join(this.path, "disk.ext4");
  }

  /** False whenever there is a disk, because only a backend can look into that. */
  get empty(): boolean {
    if (existsSync(this.diskFile) || existsSync(join(this.path, LAYER))) return false;
    const folders = WRITABLE_FOLDERS.map(({ name }) => join(this.path, name));
    return folders.every((folder) => !existsSync(folder) || readdirSync(folder).length === 0);
  }

  /** What a backend must remember to find its guest again after the daemon restarts. */
  readNote<Note>(): Note | undefined {
    try {
      return JSON.parse(readFileSync(this.#notePath, "utf8"));
    } catch {
      // There is none, or a power loss cut it short. Either way no guest is running.
      return undefined;
    }
  }

  writeNote(note: unknown): void {
    writeFileSync(`${this.#notePath}.new`, JSON.stringify(note));
    renameSync(`${this.#notePath}.new`, this.#notePath);
  }

  clearNote(): void {
    rmSync(this.#notePath, { force: true });
  }

  get #notePath(): string {
    return join(this.path, "guest.json");
  }
}
