import { Runners, Tenants, Tokens } from "./administration.ts";
import { Approvals } from "./approvals.ts";
import { Audit } from "./audit.ts";
import { Http } from "./http.ts";
import { Profiles, Registries, Secrets } from "./named.ts";
import { Sandboxes } from "./sandboxes.ts";
import { type SandplaneOptions, settingsFrom } from "./settings.ts";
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
  }
}
