import { Runners, Tenants, Tokens } from "./administration.ts";
import { Http } from "./http.ts";
import { Registries } from "./registries.ts";
import { Sandboxes } from "./sandboxes.ts";
import { type SandplaneOptions, settingsFrom } from "./settings.ts";
import { Snapshots } from "./snapshots.ts";

/** A client of one control plane, acting with one token. */
export class Sandplane {
  readonly url: string;
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly tenants: Tenants;
  readonly tokens: Tokens;
  readonly runners: Runners;
  readonly registries: Registries;

  constructor(options: SandplaneOptions = {}) {
    const settings = settingsFrom(options);
    const http = new Http(settings);
    this.url = settings.url;
    this.sandboxes = new Sandboxes(http);
    this.snapshots = new Snapshots(http);
    this.tenants = new Tenants(http, "/tenants");
    this.tokens = new Tokens(http, "/tokens");
    this.runners = new Runners(http, "/runners");
    this.registries = new Registries(http);
  }
}
