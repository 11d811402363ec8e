import { createHash } from "node:crypto";
import { newSecret } from "../../protocol/ids.ts";
import type { NextCredential } from "../../protocol/link.ts";

export interface Held {
  credential: string;
  /** Offered in a rotation, which the control plane may have finished. */
  next?: string | undefined;
  /** Offered with that join token after a revocation, which it may have accepted. */
  rejoining?: { credential: string; tokenHash: string } | undefined;
}

const hashOf = (secret: string): string => createHash("sha256").update(secret).digest("hex");

/**
 * A credential is stored before it is offered, and dropped only once the control plane is known to have a later one.
 * So after any crash one of those held is good, and trying them in turn finds it.
 */
export class Credentials {
  readonly #save: (held: Held) => void;
  #held: Held;
  #current: string;

  constructor({ credential, next, rejoining }: Held, save: (held: Held) => void) {
    this.#held = { credential, next, rejoining };
    this.#current = credential;
    this.#save = save;
  }

  /** The one to try. */
  get current(): string {
    return this.#current;
  }

  /** Moves on from one that was refused. Says whether there is another to try. */
  refused(used: string): boolean {
    const all = [this.#held.credential, ...this.#offered];
    if (used === this.#current) this.#current = all[(all.indexOf(used) + 1) % all.length] ?? used;
    return this.#current !== used;
  }

  accepted(used: string): void {
    this.settle(hashOf(used));
  }

  /** Takes the hash that the record has, or has had. */
  settle(recorded: string): void {
    const credential = this.#offered.find((each) => hashOf(each) === recorded);
    if (!credential) return;
    this.#hold({ credential });
    this.#current = credential;
  }

  /** The successor of the credential with that hash. A request for the first may still be on its way, so it is never replaced. */
  next(recorded: string): NextCredential {
    this.settle(recorded);
    if (hashOf(this.#held.credential) !== recorded) return null;
    const { next: earlier } = this.#held;
    const next = earlier ?? newSecret("spr");
    this.#hold({ ...this.#held, next });
    return { hash: hashOf(next), fresh: !earlier };
  }

  /** The credential to join again with. It is new for each token, because all that was held before may have leaked. */
  forJoining(token: string): string {
    const tokenHash = hashOf(token);
    const earlier = this.#held.rejoining;
    const rejoining = earlier?.tokenHash === tokenHash ? earlier : { credential: newSecret("spr"), tokenHash };
    this.#hold({ ...this.#held, rejoining });
    return rejoining.credential;
  }

  /** How many refusals in a row show that none is good. */
  get count(): number {
    return 1 + this.#offered.length;
  }

  get #offered(): string[] {
    return [this.#held.next, this.#held.rejoining?.credential].filter((each) => each !== undefined);
  }

  #hold(held: Held): void {
    this.#save(held);
    this.#held = held;
  }
}
