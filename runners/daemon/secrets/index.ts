import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Run } from "../run.ts";
import type { Services } from "../services.ts";
import type { SandboxRecord } from "../store.ts";
import { answerAs } from "./answer.ts";
import { Authority } from "./authority.ts";
import { Keeper } from "./keeper.ts";
import { proxy } from "./proxy.ts";
import { refusals } from "./refusals.ts";
import { Trust } from "./trust.ts";

export interface Target {
  /** A name, or an address. IPv6 has its brackets. */
  host: string;
  port: number;
}

/** The daemon's part in what one run says to other hosts. A `client` is a connection of which nothing has been read. */
export interface Confidant {
  /** Makes the sandbox's programs trust `serve` and `refuse`. Call it before the network is first opened. */
  beTrusted(): Promise<void>;
  /** Whether a secret is bound to it. */
  binds(target: Target): boolean;
  /** Carries HTTP or HTTPS to a target that `binds`, with real values in place of placeholders. `dial` keeps the rules. */
  serve(client: Duplex, target: Target, dial: () => Promise<Socket>): void;
  /** Tells the client why it gets no connection, in its own protocol where that is HTTP or HTTPS, and closes. */
  refuse(client: Duplex, target: Target, why: string): void;
}

export interface Secrets {
  /** Fetches the sandbox's secrets, if it has any, and puts their values or placeholders in `run.env`. */
  begin(run: Run, record: SandboxRecord): Promise<Confidant>;
}

export async function openSecrets(services: Pick<Services, "base" | "runtime" | "uplink" | "log">): Promise<Secrets> {
  const authority = new Authority(services.base);
  const trust = new Trust(services, authority);
  return {
    async begin(run, record) {
      const keeper = new Keeper(services, run, record);
      if (record.secrets.length > 0) await keeper.begin();
      return {
        beTrusted: () => trust.give(run, record),
        binds: (target) => keeper.bindings.binds(target),
        serve(client, target, dial) {
          const answers = proxy(client, target, dial, () => keeper.current());
          answerAs(target, client, authority, answers);
        },
        refuse: refusals(authority),
      };
    },
  };
}
