import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { PLANE_FILES } from "../local/package.ts";

const BIN = join(dirname(createRequire(import.meta.url).resolve("wrangler/package.json")), "bin/wrangler.js");

/** The caller's own values could point one command at another Worker, hide an answer, or put secrets in a log. */
const FIXED = {
  CLOUDFLARE_ENV: undefined,
  WRANGLER_CI_OVERRIDE_NAME: undefined,
  WRANGLER_LOG: "log",
  WRANGLER_LOG_SANITIZE: "true",
  // The banner asks npm for a newer version.
  WRANGLER_HIDE_BANNER: "true",
};

/** The wrangler that this package depends on, run in a deployment's folder. */
export class Wrangler {
  readonly #options: { cwd: string; env: NodeJS.ProcessEnv };

  constructor(folder: string, env: NodeJS.ProcessEnv = {}) {
    this.#options = { cwd: folder, env: { WRANGLER_SEND_METRICS: "false", ...process.env, ...FIXED, ...env } };
  }

  /** For a command that prints JSON. */
  async ask(...args: string[]): Promise<unknown> {
    const child = spawn(process.execPath, this.#argv(args), { ...this.#options, stdio: ["ignore", "pipe", "pipe"] });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    if (code !== 0)
      throw new Error(`wrangler ${args.join(" ")} failed:\n${stripVTControlCharacters(stderr + stdout).trim()}`);
    // A notice can come first, as about a proxy.
    return JSON.parse(stdout.slice(stdout.search(/^[[{]/m)));
  }

  /** On the user's terminal, where wrangler asks before it takes over a domain. */
  async run(...args: string[]): Promise<void> {
    const [code] = await once(
      spawn(process.execPath, this.#argv(args), { ...this.#options, stdio: "inherit" }),
      "close",
    );
    if (code !== 0) throw new Error(`wrangler ${args[0]} failed: mend what it reported, and run this command again`);
  }

  /** Without --config, wrangler could take one from a folder above. */
  #argv(args: string[]): string[] {
    return [BIN, ...args, "--config", join(this.#options.cwd, PLANE_FILES.config)];
  }
}
