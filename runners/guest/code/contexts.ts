import type { CodeContext, Language } from "../../../protocol/api/code.ts";
import { Turns } from "../../../protocol/async.ts";
import { type ContextRequest, homeContext } from "../../../protocol/code.ts";
import { messageOf, SandplaneError } from "../../../protocol/errors.ts";
import { USER, WORKSPACE } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { absolute } from "../../../protocol/paths.ts";
import { libc } from "../../linux/libc.ts";
import { openFolder } from "../../linux/open.ts";
import type { Execs } from "../execs.ts";
import { asUser } from "../user.ts";
import { Kernel } from "./kernel.ts";
import { DRIVERS } from "./languages.ts";

const REMEMBERED_CHANGES = 256;

const DEFAULTS = (Object.keys(DRIVERS) as Language[]).flatMap((language) => [
  { id: language, language, cwd: WORKSPACE },
  { id: homeContext(language), language, cwd: USER.home },
]);

const defaultOf = (id: string): CodeContext | undefined => DEFAULTS.find((info) => info.id === id);
const notFound = (id: string): SandplaneError =>
  new SandplaneError("not_found", `there is no context ${id}: contexts last until their sandbox stops`);

function requireFolder(cwd: string): void {
  try {
    libc.close(asUser(() => openFolder(`${cwd}/.`, `cwd ${cwd}`)));
  } catch (error) {
    throw new SandplaneError("invalid", messageOf(error), { field: "cwd" });
  }
}

/** Only a run starts its kernel, so that whoever may manage contexts cannot thereby run anything. */
export class Context {
  readonly info: CodeContext;
  readonly turns = new Turns();
  kernel: Kernel | undefined;
  deleted = false;
  readonly #execs: Execs;

  constructor(info: CodeContext, execs: Execs) {
    this.info = info;
    this.#execs = execs;
  }

  liveKernel(env: Record<string, string>): Kernel {
    const { id, language, cwd } = this.info;
    if (this.deleted) throw notFound(id);
    if (!this.kernel || this.kernel.end) this.kernel = new Kernel(this.#execs, DRIVERS[language], cwd, env);
    return this.kernel;
  }

  async restart(): Promise<void> {
    const { kernel } = this;
    this.kernel = undefined;
    await kernel?.kill();
  }
}

export class Contexts {
  readonly #execs: Execs;
  readonly #all = new Map<string, Context>();
  readonly #changes: string[] = [];

  constructor(execs: Execs) {
    this.#execs = execs;
  }

  /** A language's default context is made when it is first asked for. */
  open(id: string): Context {
    const context = this.#all.get(id);
    if (context) return context;
    const info = defaultOf(id);
    if (!info) throw notFound(id);
    return this.#add(info);
  }

  async serve(request: ContextRequest): Promise<CodeContext[]> {
    if (request.action === "list") return [...this.#all.values()].map(({ info }) => info);
    const { action, id, changeId, language = "python", cwd = WORKSPACE } = request;
    if (action === "create") return [(this.#all.get(id) ?? this.#create({ id, language, cwd: absolute(cwd) })).info];
    if (this.#changes.includes(changeId)) return [];
    const context = this.open(id);
    if (this.#changes.push(changeId) > REMEMBERED_CHANGES) this.#changes.shift();
    if (action === "delete") context.deleted = this.#all.delete(id);
    await context.restart();
    return [];
  }

  #create(info: CodeContext): Context {
    if ([...this.#all.keys()].filter((id) => !defaultOf(id)).length >= LIMITS.codeContexts)
      throw new SandplaneError("conflict", `a sandbox has at most ${LIMITS.codeContexts} contexts: delete one`);
    requireFolder(info.cwd);
    return this.#add(info);
  }

  #add(info: CodeContext): Context {
    const context = new Context(info, this.#execs);
    this.#all.set(info.id, context);
    return context;
  }
}
