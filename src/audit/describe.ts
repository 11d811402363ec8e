import { newId } from "../../protocol/ids.ts";
import type { RouteDescription } from "../http/route.ts";
import { actionOf, IN_SANDBOX, kindOf } from "./actions.ts";
import type { Deed } from "./audited.ts";
import { detailsOf, excerpt } from "./details.ts";
import type { Facts } from "./entry.ts";

type Fields = Record<string, unknown>;

/** Tells the log of one route's requests, as each part of them becomes known. */
export class Describer {
  readonly #deed: Deed;
  readonly #inSandbox: boolean;
  readonly #targetName: string | undefined;
  readonly #creates: boolean;

  constructor(spec: RouteDescription) {
    const action = actionOf(spec);
    this.#deed = { action, kind: kindOf(spec), crossesTenants: /^(tenant|token|sign-in|runner|audit)\./.test(action) };
    this.#inSandbox = spec.path.startsWith(IN_SANDBOX);
    this.#targetName = /\{(\w+)\}[^{]*$/.exec(spec.path.slice(this.#inSandbox ? IN_SANDBOX.length : 0))?.[1];
    this.#creates = 201 in spec.answers;
  }

  path(params: Record<string, string>): Deed {
    const sandboxId = this.#inSandbox ? excerpt(params.id ?? "") : null;
    // A registry's host could be given with a login.
    const target = this.#targetName ? excerpt(params[this.#targetName] ?? "").replace(/^.*@/s, "***@") : null;
    return { ...this.#deed, sandboxId, target, approvalId: this.#deed.action.startsWith("approval.") ? target : null };
  }

  /** Gives an exec its id, if it has none, so that its entry can name it before it ends. */
  input(query: Fields, body: Fields = {}): Facts {
    const { action } = this.#deed;
    const details = detailsOf({ ...query, ...body });
    if (action.startsWith("audit.") && details.tenantId) return { details, target: `${details.tenantId}` };
    if (action !== "exec.start") return { details };
    body.id ??= newId("ex");
    return { details, target: excerpt(`${body.id}`) };
  }

  /** Names what was made. */
  async answer(answer: unknown): Promise<Facts> {
    if (!this.#creates) return {};
    const { id } = ((answer instanceof Response ? await answer.clone().json() : answer) ?? {}) as Fields;
    if (typeof id !== "string") return {};
    return this.#deed.action === "sandbox.create" ? { sandboxId: id } : { target: id };
  }
}
