import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { type Config, type Descriptor, digestOf, hexOf, type Manifest } from "./manifest.ts";

export const TAG = "image";
const TYPE = "application/vnd.oci.image";
const MAGIC = { gzip: "1f8b08", zstd: "28b52ffd" };

interface Typed extends Descriptor {
  mediaType: string;
}

/** Runs a program in the draft folder. */
export type Run = (program: string, args: string[]) => Promise<unknown>;

/** An OCI layout for umoci, which reads neither Docker's media types nor, in older versions, zstd. */
export class Layout {
  readonly folder: string;
  /** Each blob is here, under the hex of its digest. */
  readonly blobs: string;

  constructor(draft: string) {
    this.folder = join(draft, "layout");
    this.blobs = join(this.folder, "blobs/sha256");
    mkdirSync(this.blobs, { recursive: true });
  }

  pathOf(digest: string): string {
    return join(this.blobs, hexOf(digest));
  }

  /** Describes the layers that are in `blobs`. */
  async finish(manifest: Manifest, config: Config, run: Run, checkSize: (bytes: number) => void): Promise<void> {
    const { os, architecture, diffIds } = config;
    const layers: Typed[] = [];
    for (const [at, layer] of manifest.layers.entries()) {
      layers.push(await this.#readable(layer, diffIds[at] ?? "", run));
      checkSize(layers.reduce((sum, { size }) => sum + size, 0));
    }
    const settings = this.#write("config", { os, architecture, rootfs: { type: "layers", diff_ids: diffIds } });
    const described = this.#write("manifest", { schemaVersion: 2, config: settings, layers });
    const manifests = [{ ...described, annotations: { "org.opencontainers.image.ref.name": TAG } }];
    writeFileSync(join(this.folder, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
    writeFileSync(join(this.folder, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  }

  /** Goes by a layer's first bytes, because archives often state a compression that they do not have. */
  async #readable(layer: Descriptor, diffId: string, run: Run): Promise<Typed> {
    const file = await open(this.pathOf(layer.digest));
    const start = (await file.read(Buffer.alloc(4)).finally(() => file.close())).buffer.toString("hex");
    const mediaType = `${TYPE}.layer.v1.tar`;
    if (start.startsWith(MAGIC.gzip)) return { ...layer, mediaType: `${mediaType}+gzip` };
    if (start !== MAGIC.zstd) return { ...layer, mediaType };
    // umoci checks that the bytes have this digest.
    const plain = this.pathOf(diffId);
    // Node's own decoder stops after one frame, and a layer can have a frame for each file.
    await run("zstd", ["-dqf", "--no-sparse", "-o", plain, this.pathOf(layer.digest)]);
    return { digest: diffId, size: statSync(plain).size, mediaType };
  }

  #write(kind: string, document: object): Typed {
    const text = JSON.stringify(document);
    const digest = digestOf(text);
    writeFileSync(this.pathOf(digest), text);
    return { mediaType: `${TYPE}.${kind}.v1+json`, digest, size: Buffer.byteLength(text) };
  }
}
