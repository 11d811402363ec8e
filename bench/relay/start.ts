import { join } from "node:path";
import { Http } from "../harness/http.ts";
import { log } from "../harness/log.ts";
import { scratchFolder } from "../harness/scratch.ts";
import { freePort, LOOPBACK, startService } from "../harness/service.ts";
import { OFFLINE_ENV } from "../product/launch.ts";

async function start(): Promise<Http> {
  log("Starting the bare relay");
  const port = await freePort();
  const http = new Http({ host: LOOPBACK, port });
  await startService({
    name: "relay",
    argv: [process.execPath, join(import.meta.dirname, "server.ts"), LOOPBACK, String(port)],
    env: { ...OFFLINE_ENV, TMPDIR: scratchFolder("relay") },
    isReady: async () => (await http.send("GET", "/empty")) === "",
  });
  return http;
}

let relay: Promise<Http> | undefined;

/** A client of the bare relay, which the first call starts. */
export function bareRelay(): Promise<Http> {
  relay ??= start();
  return relay;
}
