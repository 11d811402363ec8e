import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { GUEST_PATHS } from "../../../protocol/guest.ts";
import { imagesFolder } from "../images/store.ts";
import { fingerprint, readInside } from "../images/tree.ts";
import type { Run } from "../run.ts";
import type { Services } from "../services.ts";
import type { SandboxRecord } from "../store.ts";
import type { Authority } from "./authority.ts";
import { APT_VARIABLE, NODE_VARIABLE, NPM_VARIABLE, ROOTS_VARIABLES, TRUST_VARIABLES } from "./trust-variables.ts";

const FOLDER = "trust";
const BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/** Past this many files, those that no run uses are removed. */
const KEPT_FILES = 64;
const KEPT_IMAGES = 16;

/** What to set, and the text of each file that it names. */
interface Trusting {
  env: Record<string, string>;
  files: Map<string, string>;
}

/** Other sandboxes may get to read the copy, and a file of roots can have a private key in it too. */
const certificatesIn = (text = ""): string =>
  text.match(/-----BEGIN (TRUSTED )?CERTIFICATE-----[\w+/=\s]+-----END \1CERTIFICATE-----/g)?.join("\n") ?? "";

function trusting(root: string, imageEnv: Record<string, string>, certificate: string): Trusting {
  const files = new Map<string, string>();
  const file = (text: string, ending: string): string => {
    const name = fingerprint(text) + ending;
    files.set(name, text);
    return `${GUEST_PATHS.runtime}/${FOLDER}/${name}`;
  };
  const named = (variable: string): string | undefined => imageEnv[variable] && readInside(root, imageEnv[variable]);
  const withOurs = (roots?: string): string => file(`${certificatesIn(roots)}\n${certificate}`, ".pem");
  // An image that gets its certificates from a package later would otherwise be left with ours alone.
  const roots = BUNDLES.map((path) => readInside(root, path)).find(Boolean) ?? rootCertificates.join("\n");
  const usual = withOurs(roots);
  const included = named(APT_VARIABLE) ? `#include ${JSON.stringify(imageEnv[APT_VARIABLE])};\n` : "";
  const env = {
    ...Object.fromEntries(ROOTS_VARIABLES.map((name) => [name, named(name) ? withOurs(named(name)) : usual])),
    [NODE_VARIABLE]: withOurs(named(NODE_VARIABLE)),
    [NPM_VARIABLE]: withOurs(named(NPM_VARIABLE) ?? roots + (named(NODE_VARIABLE) ?? "")),
    [APT_VARIABLE]: file(`Acquire::https::CaInfo "${usual}";\n${included}`, ".conf"),
  };
  return { env, files };
}

/**
 * Points a sandbox's programs at its image's roots with the runner's added. The files are in the runtime's folder, which
 * every guest already has mounted, so no root is written to. Each is named by its contents.
 */
export class Trust {
  readonly #base: string;
  readonly #folder: string;
  readonly #authority: Authority;
  readonly #byImage = new Map<string, Trusting>();
  readonly #inUse = new Map<Run, string[]>();

  constructor({ base, runtime }: Pick<Services, "base" | "runtime">, authority: Authority) {
    this.#base = base;
    this.#folder = join(runtime.folder, FOLDER);
    this.#authority = authority;
  }

  async give(run: Run, { imageId, env: own, secrets }: SandboxRecord): Promise<void> {
    const certificate = await this.#authority.certificate();
    if (run.signal.aborted || this.#inUse.has(run)) return;
    // A variable that the user set is the user's.
    const isOurs = ([name]: [string, string]): boolean => !(name in own) && !secrets.includes(name);
    const imageEnv = Object.entries(run.env).filter((entry) => TRUST_VARIABLES.includes(entry[0]) && isOurs(entry));
    const key = fingerprint([imageId, imageEnv]);
    // The `system` image has the host's own roots.
    const root = imageId ? join(imagesFolder(this.#base), imageId, "root") : "/";
    const { env, files } = this.#byImage.get(key) ?? trusting(root, Object.fromEntries(imageEnv), certificate);
    if (this.#byImage.size >= KEPT_IMAGES) this.#byImage.clear();
    this.#byImage.set(key, { env, files });
    for (const [name, text] of files) if (!existsSync(join(this.#folder, name))) this.#write(name, text, files);
    this.#inUse.set(run, [...files.keys()]);
    run.signal.addEventListener("abort", () => this.#inUse.delete(run));
    for (const [name, path] of Object.entries(env).filter(isOurs))
      if (name !== NPM_VARIABLE || secrets.length > 0) run.env[name] = path;
  }

  #write(name: string, text: string, wanted: Trusting["files"]): void {
    mkdirSync(this.#folder, { recursive: true });
    chmodSync(this.#folder, 0o711);
    const present = readdirSync(this.#folder);
    const used = new Set([...wanted.keys(), ...[...this.#inUse.values()].flat()]);
    if (present.length > KEPT_FILES) for (const old of present) if (!used.has(old)) rmSync(join(this.#folder, old));
    const draft = join(this.#folder, "draft");
    writeFileSync(draft, text, { encoding: "latin1", flush: true });
    chmodSync(draft, 0o644);
    renameSync(draft, join(this.#folder, name));
  }
}
