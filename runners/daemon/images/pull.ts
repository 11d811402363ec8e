import { readFile } from "node:fs/promises";
import { SandplaneError } from "../../../protocol/errors.ts";
import { diskShortage } from "../../backends/space.ts";
import { eachAtOnce } from "../fetching/abort.ts";
import { Layout } from "./layout.ts";
import { type Manifest, readConfig } from "./manifest.ts";
import type { RemoteImage } from "./registry.ts";
import type { ImageStore } from "./store.ts";
import { checkSize, unpack, watched } from "./unpack.ts";

const PARALLEL_LAYERS = 4;

export interface PullOptions {
  store: ImageStore;
  maxMb: number;
  signal: AbortSignal;
}

/** Fetches every blob, even of an image that the store has: a manifest alone proves no right to the files that it names. */
export function pull(
  remote: RemoteImage,
  manifest: Manifest,
  { store, maxMb, signal: stop }: PullOptions,
): Promise<void> {
  const layers = [...new Map(manifest.layers.map((layer) => [layer.digest, layer])).values()];
  const checkRoom = (): void => {
    checkSize(
      layers.reduce((sum, { size }) => sum + size, 0),
      maxMb,
    );
    const shortage = diskShortage(store.base);
    if (shortage) throw new SandplaneError("disk_full", shortage);
  };
  return watched(checkRoom, stop, (signal) =>
    store.withDraft(async (draft) => {
      const layout = new Layout(draft);
      const configPath = layout.pathOf(manifest.config.digest);
      await remote.saveBlob(manifest.config, configPath, signal);
      const config = readConfig(await readFile(configPath), manifest);
      await eachAtOnce(layers, PARALLEL_LAYERS, signal, (layer, either) =>
        remote.saveBlob(layer, layout.pathOf(layer.digest), either),
      );
      await unpack(store, { draft, layout, manifest, config, maxMb, signal });
    }),
  );
}
