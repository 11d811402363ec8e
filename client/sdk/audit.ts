import type { AuditEntry, AuditFilter as Filter } from "../../protocol/api/audit.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { type Listing, type ListOptions, list } from "./listing.ts";
import { chunksOf } from "./streams.ts";

export type { AuditEntry, AuditOutcome } from "../../protocol/api/audit.ts";

export interface AuditFilter extends Omit<Filter, "since" | "until"> {
  since?: Date | string | undefined;
  until?: Date | string | undefined;
}

function timeOf(time: Date | string | undefined): string | undefined {
  // An invalid date goes as its text, and the answer names the field.
  return time instanceof Date ? (time.toJSON() ?? `${time}`) : time;
}

function queryOf<Options extends AuditFilter>(options: Options): Omit<Options, "since" | "until"> & Filter {
  return { ...options, since: timeOf(options.since), until: timeOf(options.until) };
}

export class Audit {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** Newest first. */
  list(options: AuditFilter & ListOptions = {}): Listing<AuditEntry> {
    return list(this.#http, "/audit", queryOf(options));
  }

  /** Oldest first, in one stream. After a cut it goes on from the last entry. */
  async *export(options: AuditFilter & CallOptions & { after?: string | undefined } = {}): AsyncGenerator<AuditEntry> {
    const { signal, ...query } = queryOf(options);
    const retry = this.#http.retry(signal);
    for (;;) {
      try {
        const response = await this.#http.open({ method: "GET", path: "/audit/export", query, signal });
        for await (const line of this.#linesOf(response)) {
          const entry: AuditEntry = JSON.parse(line);
          query.after = entry.id;
          yield entry;
          retry.progressed();
        }
        return;
      } catch (error) {
        signal?.throwIfAborted();
        await retry.after(error);
      }
    }
  }

  async *#linesOf({ body }: Response): AsyncGenerator<string> {
    if (!body) return;
    const [chunks, decoder] = [chunksOf(body), new TextDecoder()];
    let rest = "";
    try {
      for (;;) {
        const { done, value } = await this.#http.overNetwork(chunks.next());
        if (done) break;
        const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
        rest = lines.pop() ?? "";
        yield* lines;
      }
    } finally {
      await chunks.return();
    }
    if (rest) throw new SandplaneError("disconnected", "the export was cut short");
  }
}
