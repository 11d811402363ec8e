import type { Call } from "../../../protocol/call.ts";
import { asSandplaneError, SandplaneError } from "../../../protocol/errors.ts";
import type { GuestMethods, Outcome } from "../../../protocol/guest.ts";
import { CommandPeer } from "./commands.ts";
import type { Mounts } from "./sync/mounts.ts";

const SEES_FILES = /^(exec\.start|code\.|files\.|archive\.(un)?pack)/;
const CHANGES_FILES = /^(exec\.(start|attach)|code\.|files\.(?!read|stat|list|watch)|archive\.unpack)/;

/** The link to a guest at the service. Mounts are synced before a call that sees files, and after one that may change them. */
export class GuestPeer extends CommandPeer<GuestMethods> {
  readonly #mounts: Mounts;

  constructor(mounts: Mounts) {
    super();
    this.#mounts = mounts;
  }

  override open<Name extends keyof GuestMethods>(
    method: Name,
    params: GuestMethods[Name]["params"],
  ): Call<GuestMethods[Name]["result"]> {
    // A failure here lets the call go on, since it may be the one that makes room.
    if (!this.closed && SEES_FILES.test(method) && this.#mounts.any) this.holdFor(this.#mounts.sync());
    const call = super.open(method, params);
    if (!CHANGES_FILES.test(method) || !this.#mounts.any) return call;
    const value = call.result.then(async (result) => {
      await this.#mounts.sync().catch((error) => {
        const { code, message } = asSandplaneError(error);
        const end = (result as Partial<Outcome> | null)?.end;
        const done = end ? `the command ended as ${JSON.stringify(end).slice(0, 200)}` : "the sandbox has the change";
        throw new SandplaneError(code, `${done}, but ${message}`);
      });
      return result;
    });
    // A reader may learn of a failure from the stream, and never look at the result.
    value.catch(() => {});
    return Object.defineProperty(call, "result", { value });
  }
}
