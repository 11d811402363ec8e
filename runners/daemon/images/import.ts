import { readFileSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { fullReference, SYSTEM_IMAGE } from "../../../protocol/images.ts";
import { Launcher } from "../../backends/launcher.ts";
import { Layout } from "./layout.ts";
import { readConfig, readManifest } from "./manifest.ts";
import { EVERYONE, type Key } from "./names.ts";
import { ImageStore } from "./store.ts";
import { needTool, runTool } from "./tools.ts";
import { unpack } from "./unpack.ts";

const FORMATS = ["docker-archive", "oci-archive"];

/** The name of an imported image. */
export function importedKey(name: string): Key {
  const reference = fullReference(name);
  if (reference && reference !== SYSTEM_IMAGE && !reference.includes("@")) return { reference, scope: EVERYONE };
  throw new Error(`${JSON.stringify(name)} cannot name an imported image: give a name and a tag, such as team/tool:1`);
}

/** Files that another user made there would lock the runner out. */
export function requireOwnBase(base: string): void {
  const { uid } = statSync(base);
  if (uid !== process.getuid?.()) throw new Error(`${base} belongs to uid ${uid}: run this as the runner's own user`);
}

async function withStore<T>(base: string, work: (store: ImageStore) => T | Promise<T>): Promise<T> {
  requireOwnBase(base);
  const launcher = new Launcher();
  try {
    return await work(new ImageStore(base, launcher));
  } finally {
    launcher.close();
  }
}

/** Has skopeo write the blobs and the manifest of the archive's image into the layout's folder for blobs. */
async function copyOut(file: string, draft: string, layout: Layout, signal: AbortSignal): Promise<void> {
  // skopeo would take a colon in the path for the start of a name.
  symlinkSync(resolve(file), join(draft, "archive"));
  const complaints: string[] = [];
  for (const format of FORMATS) {
    const args = ["--insecure-policy", `--tmpdir=${draft}`, "copy", "-q", `${format}:archive`, `dir:${layout.blobs}`];
    try {
      return void (await runTool("skopeo", args, { cwd: draft, signal }));
    } catch (error) {
      signal.throwIfAborted();
      complaints.push(`as ${format}, ${messageOf(error).replace(/time=\S+ level=\S+ msg=/, "")}`);
    }
  }
  throw new Error(`it is not an OCI or "docker save" archive of one image (${complaints.join("; ")})`);
}

/** Gives a runner an image for all its tenants, whether or not its daemon is running. */
export function importImage(base: string, file: string, key: Key, signal: AbortSignal): Promise<void> {
  for (const tool of ["skopeo", "umoci"]) needTool(tool);
  return withStore(base, (store) =>
    store.withDraft(async (draft) => {
      const layout = new Layout(draft);
      await copyOut(file, draft, layout, signal);
      const manifest = readManifest(readFileSync(join(layout.blobs, "manifest.json")));
      const config = readConfig(readFileSync(layout.pathOf(manifest.config.digest)), manifest);
      await unpack(store, { draft, layout, manifest, config, maxMb: Infinity, signal });
      store.imported.set({ ...key, id: manifest.id, checkedAt: Date.now() });
      if (!store.has(manifest.id)) throw new Error("the daemon collected it at that very moment: try again");
    }),
  );
}

/** Forgets a name for every tenant, imported or pulled, and says whether there was one. The daemon removes the files. */
export function forgetImage(base: string, reference: string): Promise<boolean> {
  return withStore(base, (store) => {
    let found = false;
    for (const names of [store.imported, store.pulled]) {
      for (const name of names.all().filter((each) => each.reference === reference)) {
        names.delete(name);
        found = true;
      }
    }
    return found;
  });
}
