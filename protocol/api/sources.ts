import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { FilePath } from "./common.ts";

const HttpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).max(8192);
const Secret = z.string().min(1).max(4096);
const Sha256 = z.string().regex(/^[0-9a-f]{64}$/i, "must be 64 hexadecimal digits");

export const GitSeed = z.strictObject({
  url: HttpUrl,
  ref: z
    .string()
    .max(255)
    .regex(/^[^\p{Cc} ~^:?*[\\+-][^\p{Cc} ~^:?*[\\]*$/u, "must be a branch, tag or commit")
    .optional(),
  depth: z.int().min(1).max(1_000_000).optional().describe("The whole history by default."),
  username: Secret.optional(),
  password: Secret.optional().describe("A password or token. It is used for the clone, and never stored."),
});
export type GitSeed = z.infer<typeof GitSeed>;

export const TarballSeed = z
  .strictObject({
    base64: z.string().min(1).optional(),
    url: HttpUrl.optional(),
    stripComponents: z.int().min(0).max(64).optional().describe("Leading folders to leave out: 1 for GitHub's."),
  })
  .refine(({ base64, url }) => (base64 === undefined) !== (url === undefined), "give either base64 or url");

export const Seed = z
  .strictObject({
    git: GitSeed.optional(),
    tarball: TarballSeed.optional(),
    path: FilePath.optional().describe("The folder to fill: /workspace by default."),
  })
  .refine(({ git, tarball }) => (git === undefined) !== (tarball === undefined), "give either git or tarball")
  .meta({ id: "Seed" });
export type Seed = z.infer<typeof Seed>;

export const Artifact = z
  .strictObject({
    name: z
      .string()
      .regex(/^\w[\w.+-]{0,127}$/, "must be a file name of letters, digits or . _ + -")
      .describe("It appears, read-only, as /artifacts/NAME."),
    url: HttpUrl,
    sha256: Sha256,
    size: z.int().min(0).describe("In bytes."),
  })
  .meta({ id: "Artifact" });
export type Artifact = z.infer<typeof Artifact>;

export const Artifacts = z
  .array(Artifact)
  .max(LIMITS.artifacts)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "must have different names");
