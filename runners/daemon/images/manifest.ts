import { createHash } from "node:crypto";
import { z } from "zod";
import { SandplaneError } from "../../../protocol/errors.ts";
import { FITTING } from "./fittings.ts";
import { fingerprint } from "./tree.ts";

/** Of a manifest, a configuration or a token. */
export const LARGEST_DOCUMENT = 4 * 1024 * 1024;
const MOST_LAYERS = 256;
/** It goes with every exec. */
const LARGEST_ENV = 64 * 1024;
export const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

const Digest = z.string().regex(/^sha256:[\da-f]{64}$/, "must be a sha256 digest");
const Descriptor = z.object({ digest: Digest, size: z.int().min(0) });
export type Descriptor = z.infer<typeof Descriptor>;
const Platform = z.object({ os: z.string().max(32), architecture: z.string().max(32) });
type Platform = z.infer<typeof Platform>;

/** Docker's formats have the same fields as OCI's. */
const Index = z.object({ manifests: z.array(Descriptor.extend({ platform: Platform.optional() })).optional() });
const Manifest = z.object({
  config: Descriptor.extend({ size: z.int().min(0).max(LARGEST_DOCUMENT) }),
  layers: z.array(Descriptor).max(MOST_LAYERS),
});
const Config = Platform.extend({
  config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
  rootfs: z.object({ diff_ids: z.array(Digest).nullish() }),
});

export interface Manifest extends z.infer<typeof Manifest> {
  /** Of the image that it describes. */
  id: string;
}

export interface Config extends Platform {
  env: Record<string, string>;
  /** The digests of the layers, without their compression. */
  diffIds: string[];
}

/** A failure that another attempt would not mend. */
export const unusable = (why: string): SandplaneError => new SandplaneError("source_failed", why);

export const digestOf = (bytes: Buffer | string): string =>
  `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
export const hexOf = (digest: string): string => digest.slice("sha256:".length);

/** Its errors quote nothing, because a document can be secret. */
export function parseDocument<T>(what: string, schema: z.ZodType<T>, bytes: Buffer): T {
  let value: unknown;
  try {
    value = JSON.parse(bytes.toString());
  } catch {
    throw unusable(`its ${what} is not JSON`);
  }
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw unusable(
    `its ${what} is not that of an OCI or Docker image (${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message})`,
  );
}

const runsHere = ({ os, architecture }: Platform): boolean => os === "linux" && architecture === ARCHITECTURE;

function wrongPlatform(platforms: Platform[]): Error {
  const names = [...new Set(platforms.map(({ os, architecture }) => `${os}/${architecture}`))].slice(0, 16);
  return unusable(`it is for ${names.join(", ") || "no platform"}, and the runner is linux/${ARCHITECTURE}`);
}

/** If the document lists manifests, the digest of the one for this host. */
export function chooseManifest(bytes: Buffer): string | undefined {
  const { manifests } = parseDocument("manifest", Index, bytes);
  if (!manifests) return undefined;
  const chosen =
    manifests.find(({ platform }) => platform && runsHere(platform)) ?? manifests.find(({ platform }) => !platform);
  if (!chosen) throw wrongPlatform(manifests.flatMap(({ platform }) => platform ?? []));
  return chosen.digest;
}

export function readManifest(bytes: Buffer): Manifest {
  return { ...parseDocument("manifest", Manifest, bytes), id: `im${fingerprint([digestOf(bytes), FITTING])}` };
}

export function readConfig(bytes: Buffer, { layers }: Manifest): Config {
  const { os, architecture, config, rootfs } = parseDocument("configuration", Config, bytes);
  if (!runsHere({ os, architecture })) throw wrongPlatform([{ os, architecture }]);
  const diffIds = rootfs.diff_ids ?? [];
  if (diffIds.length !== layers.length) throw unusable("its manifest and its configuration list different layers");
  const variables = config?.Env ?? [];
  if (Buffer.byteLength(variables.join()) > LARGEST_ENV) throw unusable(`its ENV has more than ${LARGEST_ENV} bytes`);
  const pairs = variables.map((each) => /^([^=\0]+)=([^\0]*)$/.exec(each)?.slice(1) ?? []);
  // The sandbox's home is the one that can be written to.
  const env = Object.fromEntries(pairs.filter(([name]) => name && name !== "HOME"));
  return { os, architecture, env, diffIds };
}
