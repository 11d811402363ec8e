import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, mkdirSync, openAsBlob, readdirSync, readFileSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import type { Sandbox } from "e2b";
import { LIMITS } from "../../../protocol/limits.ts";
import { shellQuote } from "../../../protocol/shell.ts";
import type { BackendContext } from "../backend.ts";
import { PACKAGE } from "../package.ts";
import { BUN_IN_GUEST, ENTRY_SCRIPT, type Runtime, withOwnLibraries } from "../runtime.ts";
import { runScript } from "./commands.ts";
import { AGENT_SCRIPT, REMOTE_FOLDER, type Task } from "./remote/layout.ts";

const versionOf = (content: Buffer | string): string => createHash("sha256").update(content).digest("hex").slice(0, 16);

interface Part {
  name: string;
  source: string;
  /** The name of an empty file that says that this very version is in place. */
  mark: string;
  packed?: Promise<string> | undefined;
}

/** Puts the guest's runtime into the service's sandboxes. Only what a sandbox lacks is sent, compressed. */
export class Installer {
  readonly runtime: Runtime;
  readonly #folder: string;
  readonly #parts: Part[];
  readonly #survey: string;

  static async open({ base, launcher, runtime }: BackendContext): Promise<Installer> {
    const folder = join(base, "e2b");
    mkdirSync(folder, { recursive: true });
    const entry = join(PACKAGE, "runners/backends/e2b/remote/main.ts");
    await launcher.call("bundle", { entry, outfile: join(folder, AGENT_SCRIPT) });
    return new Installer(folder, runtime);
  }

  private constructor(folder: string, { folder: local, bun, loader }: Runtime) {
    const names = readdirSync(local, { withFileTypes: true }).flatMap((each) => (each.isFile() ? each.name : []));
    const part = (name: string, source: string, content: Buffer | string = readFileSync(source)): Part => ({
      name,
      source,
      mark: `${name}.has-${versionOf(content)}`,
    });
    const revision = execFileSync(bun, ["--revision"], { encoding: "utf8", env: {} }).trim();
    const program = part("bun", bun, revision);
    this.#parts = [
      program,
      part(AGENT_SCRIPT, join(folder, AGENT_SCRIPT)),
      ...names.filter((name) => name !== "bun" && name !== ENTRY_SCRIPT).map((name) => part(name, join(local, name))),
    ];
    this.#folder = folder;
    this.runtime = { folder: REMOTE_FOLDER, bun: `${REMOTE_FOLDER}/bun`, loader };
    // The template's own Bun is taken only into a new folder, before which nothing of the sandbox's has run.
    this.#survey = `set -e
      [ "$(uname -m)" = ${machine()} ] || { echo "the template is $(uname -m), and the runner ${machine()}" >&2; exit 1; }
      if [ ! -d ${REMOTE_FOLDER} ]; then
        mkdir -p -m 700 ${REMOTE_FOLDER}
        for bun in "$(command -v bun)" ${BUN_IN_GUEST}; do
          [ "$("$bun" --revision 2>/dev/null)" = ${shellQuote(revision)} ] || continue
          cp "$bun" ${REMOTE_FOLDER}/bun; : >${REMOTE_FOLDER}/${program.mark}; break
        done
      fi
      ls ${REMOTE_FOLDER}`;
  }

  /** The command that has the agent do a task. */
  agent(task: Task, ...args: string[]): string {
    return [...withOwnLibraries(this.runtime, AGENT_SCRIPT), task, ...args].map(shellQuote).join(" ");
  }

  async install(sandbox: Sandbox): Promise<void> {
    const present = (await runScript(sandbox, this.#survey)).split("\n");
    const missing = this.#parts.filter(({ mark }) => !present.includes(mark));
    if (missing.length === 0) return;
    const upload = async (part: Part): Promise<string> => {
      const options = { user: "root", requestTimeoutMs: LIMITS.remoteStartMs };
      await sandbox.files.write(
        `${REMOTE_FOLDER}/${part.name}.new.gz`,
        await openAsBlob(await this.#pack(part)),
        options,
      );
      const [name, mark] = [shellQuote(part.name), shellQuote(part.mark)];
      return `gzip -df ${name}.new.gz; chmod 700 ${name}.new; rm -f ${name}.has-*; mv ${name}.new ${name}; : >${mark}`;
    };
    await runScript(sandbox, ["set -e", `cd ${REMOTE_FOLDER}`, ...(await Promise.all(missing.map(upload)))].join("\n"));
  }

  #pack(part: Part): Promise<string> {
    const path = join(this.#folder, `${part.name}.gz`);
    part.packed ??= pipeline(createReadStream(part.source), createGzip({ level: 3 }), createWriteStream(path)).then(
      () => path,
      (error) => {
        part.packed = undefined;
        throw error;
      },
    );
    return part.packed;
  }
}
