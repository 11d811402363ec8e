import { matchesRule } from "../../../protocol/hosts.ts";
import type { Target } from "./index.ts";
import { Scrubber } from "./scrubber.ts";

export interface Bound {
  name: string;
  value: string;
  placeholder: string;
  hosts: string[];
}

/** A request that is not passed on. The sandbox is told the message. */
export class Declined extends Error {
  readonly status: number;

  constructor(status: number, why: string) {
    super(why);
    this.status = status;
  }
}

const MOST_USES = 32;
const BASIC = /^(basic +)([a-z\d+/]+=*)$/i;

const rulesFor = ({ hosts }: Bound, { host, port }: Target): string[] =>
  hosts.filter((rule) => matchesRule(rule, host, port));

/** The sandbox chooses whether to encrypt, so the owner must name the port, and it cannot be one that is for TLS. */
function mayGoInClear(secret: Bound, target: Target): boolean {
  return target.port % 1000 !== 443 && rulesFor(secret, target).some((rule) => rule.endsWith(`:${target.port}`));
}

/** What one sandbox's bound secrets do to requests and to answers. */
export class Bindings {
  readonly #secrets: Bound[];
  #scrubber: Scrubber | undefined;

  constructor(secrets: Bound[]) {
    this.#secrets = secrets;
  }

  get scrubber(): Scrubber {
    this.#scrubber ??= new Scrubber(this.#secrets.map(({ value }) => value));
    return this.#scrubber;
  }

  binds(target: Target): boolean {
    return this.#secrets.some((secret) => rulesFor(secret, target).length > 0);
  }

  /** Puts in the values that this target may have. Other placeholders stay as they are. */
  revealer(target: Target, isEncrypted: boolean): { header(text: string): string; url(text: string): string } {
    const due = this.#secrets.filter((secret) => rulesFor(secret, target).length > 0);
    let uses = 0;
    const reveal = (text: string, encode: (value: string) => string = String): string =>
      due.reduce((sofar, secret) => {
        if (!sofar.includes(secret.placeholder)) return sofar;
        if (!isEncrypted && !mayGoInClear(secret, target))
          throw new Declined(403, `the secret ${secret.name} goes to ${target.host}:${target.port} only by HTTPS`);
        const parts = sofar.split(secret.placeholder);
        uses += parts.length - 1;
        if (uses > MOST_USES) throw new Declined(431, `a request can hold at most ${MOST_USES} placeholders`);
        return parts.join(encode(secret.value));
      }, text);
    return {
      url: (text) => text.replace(/\?.*/s, (query) => reveal(query, encodeURIComponent)),
      header(text) {
        const [, scheme, encoded] = BASIC.exec(text) ?? [];
        if (!encoded) return reveal(text);
        const login = Buffer.from(encoded, "base64").toString("latin1");
        const revealed = reveal(login);
        return revealed === login ? text : scheme + Buffer.from(revealed, "latin1").toString("base64");
      },
    };
  }

  /** For an answer's header. With the placeholder back in a query, a redirect or a link to the next page still works. */
  conceal(text: string): string {
    const restored = text.replace(/(?<==)[^&;#>\s]+/g, (given) => {
      const secret = this.#secrets.find(({ value }) => given === value || given === encodeURIComponent(value));
      return secret?.placeholder ?? given;
    });
    return this.scrubber.text(restored);
  }
}
