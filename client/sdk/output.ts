import type { ExecSummary, StreamName } from "../../protocol/api/execs.ts";
import type { CallOptions, Http } from "./http.ts";
import { resume } from "./resume.ts";
import { streamOf } from "./streams.ts";

export interface OutputOptions extends CallOptions {
  /** The byte offset to start from. 0 by default. */
  offset?: number;
  /** With false, ends after what has been written so far, instead of with the exec. */
  follow?: boolean;
}

async function* chunks(http: Http, path: string, name: StreamName, options: OutputOptions): AsyncGenerator<Uint8Array> {
  const { follow = true, signal } = options;
  let { offset = 0 } = options;
  // A proxy can make a cut look like the end of a body, so only the exec's own count shows that all has arrived.
  const summary = (): Promise<ExecSummary> => http.call({ method: "GET", path, signal });
  const before = follow ? undefined : await summary();
  yield* resume(http, {
    request: () => ({ method: "GET", path: `${path}/${name}`, query: { offset, follow }, signal }),
    async *read(body) {
      for await (const bytes of body) {
        offset += bytes.length;
        yield bytes;
      }
      const exec = before ?? (await summary());
      return (!follow || exec.end !== null) && offset >= exec[`${name}Bytes`];
    },
  });
}

export function readOutput(
  http: Http,
  path: string,
  name: StreamName,
  options: OutputOptions,
): ReadableStream<Uint8Array> {
  return streamOf((signal) => chunks(http, path, name, { ...options, signal }), options.signal);
}
