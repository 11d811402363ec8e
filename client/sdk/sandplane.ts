import type { Self } from "../../protocol/api/access.ts";
import type { Summary, SummaryQuery } from "../../protocol/api/summary.ts";
import { Runners, Tenants, Tokens } from "./administration.ts";
import { Approvals } from "./approvals.ts";
import { Audit } from "./audit.ts";
import { followChanges, type PlaneEvent } from "./changes.ts";
import { type CallOptions, Http } from "./http.ts";
import { Profiles, Registries, Secrets } from "./named.ts";
import { Sandboxes } from "./sandboxes.ts";
import { type SandplaneOptions, settingsFrom } from "./settings.ts";
import { SignIns } from "./sign-ins.ts";
import { Snapshots } from "./snapshots.ts";
import { TenantSettings } from "./tenant-settings.ts";
import { Usage } from "./usage.ts";

/** A client of one control plane, acting with one token. */
export class Sandplane {
  readonly url: string;
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly tenants: Tenants;
  readonly tokens: Tokens;
  readonly runners: Runners;
  readonly audit: Audit;
  readonly usage: Usage;
  readonly registries: Registries;
  readonly profiles: Profiles;
  readonly secrets: Secrets;
  readonly approvals: Approvals;
  readonly settings: TenantSettings;
  readonly signIns: SignIns;
  readonly #http: Http;

  constructor(options: SandplaneOptions = {}) {
    const settings = settingsFrom(options);
    const http = new Http(settings);
    this.url = settings.url;
    this.sandboxes = new Sandboxes(http);
    this.snapshots = new Snapshots(http);
    this.tenants = new Tenants(http, "/tenants");
    this.tokens = new Tokens(http, "/tokens");
    this.runners = new Runners(http, "/runners");
    this.audit = new Audit(http);
    this.usage = new Usage(http);
    this.registries = new Registries(http, "/registries");
    this.profiles = new Profiles(http, "/profiles");
    this.secrets = new Secrets(http, "/secrets");
    this.approvals = new Approvals(http);
    this.settings = new TenantSettings(http);
    this.signIns = new SignIns(http, settings.url);
    this.#http = http;
  }

  /** Who this token is, and what it may do. */
  self({ signal }: CallOptions = {}): Promise<Self> {
    return this.#http.call({ method: "GET", path: "/self", signal });
  }

  /** A tenant at a glance, with time series of its execs. */
  summary({ signal, ...query }: SummaryQuery & CallOptions = {}): Promise<Summary> {
    return this.#http.call({ method: "GET", path: "/summary", query, signal });
  }

  /** Changes to what this token may see, until the signal aborts. */
  events(options: CallOptions = {}): AsyncGenerator<PlaneEvent, void> {
    return followChanges(this.#http, options);
  }
}
