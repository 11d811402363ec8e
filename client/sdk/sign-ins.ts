import type { CreateSignIn, NewToken, SignIn } from "../../protocol/api/access.ts";
import { signInLink } from "../../protocol/sign-in.ts";
import { type CallOptions, Http } from "./http.ts";
import { type SandplaneOptions, settingsFrom } from "./settings.ts";

export class SignIns {
  readonly #http: Http;
  readonly #url: string;

  constructor(http: Http, url: string) {
    this.#http = http;
    this.#url = url;
  }

  /** A link that signs its first visitor in to the dashboard, by default with all of this token's scopes. */
  async create({ signal, ...body }: CreateSignIn & CallOptions = {}): Promise<SignIn> {
    const made = await this.#http.call<SignIn>({ method: "POST", path: "/sign-ins", body, once: true, signal });
    // Behind a proxy, the server does not know the address that reaches it.
    return { ...made, url: signInLink(this.#url, made.code) };
  }
}

/** Trades a sign-in code for its token. A code works once. */
export async function signIn(
  url: string,
  code: string,
  { signal, ...options }: Pick<SandplaneOptions, "fetch"> & CallOptions = {},
): Promise<NewToken> {
  const http = new Http(settingsFrom({ ...options, url, token: code }));
  return http.call({ method: "POST", path: "/sign-ins/redeem", once: true, signal });
}
