import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writePrivateJson } from "../identity.ts";
import { fingerprint } from "./tree.ts";

/** The scope of what anyone may use. */
export const EVERYONE = "";

export interface Key {
  /** In full. */
  reference: string;
  /** Whose name it is: `EVERYONE`'s, or that of one tenant with one login. */
  scope: string;
}

export interface Name extends Key {
  id: string;
  /** When it was last known to mean this image. */
  checkedAt: number;
}

/** What references mean, a file each, so that two processes can change them without a lock. */
export class Names {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  all(): Name[] {
    const files = readdirSync(this.folder).filter((file) => file.endsWith(".json"));
    return files.flatMap((file) => this.#read(join(this.folder, file)) ?? []);
  }

  find(key: Key): Name | undefined {
    return this.#read(this.#pathOf(key));
  }

  set(name: Name): void {
    writePrivateJson(this.#pathOf(name), name);
  }

  delete(key: Key): void {
    rmSync(this.#pathOf(key), { force: true });
  }

  #pathOf({ reference, scope }: Key): string {
    return join(this.folder, `${fingerprint([scope, reference])}.json`);
  }

  #read(path: string): Name | undefined {
    try {
      return JSON.parse(readFileSync(path, "utf8"));
    } catch (error) {
      if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw error;
    }
  }
}
