import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { freemem } from "node:os";
import type { Logger } from "pino";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { ExecEnd } from "../../protocol/api/execs.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Execs } from "./execs.ts";
import type { Guests } from "./guests.ts";
import type { Uplink } from "./uplink.ts";

const MOST_CONNECTIONS = 16;
const IDLE_MS = 30_000;

interface Watched {
  execs: Execs;
  guests: Guests;
  uplink: Uplink;
}

/** No label names a tenant, a sandbox or a command, for the listener asks for no token. */
function watch({ execs, guests, uplink }: Watched): Registry {
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `sandplane_daemon_${name}`, help, registers: [registry] });
  const gauge = (name: string, help: string, read: () => number): void => {
    const metric: Gauge = new Gauge({ ...named(name, help), collect: () => metric.set(read()) });
  };

  const ends = new Counter({ ...named("execs_total", "Execs that have ended, by how."), labelNames: ["end"] });
  // A series that begins at its first event would hide that event from `increase()`.
  for (const { reason } of ExecEnd.options.map(({ shape }) => shape))
    for (const end of "options" in reason ? reason.options : [reason.value]) ends.inc({ end }, 0);
  const durations = new Histogram({
    ...named("exec_duration_seconds", "How long execs ran."),
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800],
  });
  execs.onEnd = ({ reason }, ms) => {
    ends.inc({ end: reason });
    durations.observe(ms / 1000);
  };

  const launches = new Histogram({
    ...named("launch_duration_seconds", "How long guests took to start, by outcome."),
    labelNames: ["outcome"],
    buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30],
  });
  for (const outcome of ["ok", "failed"]) launches.zero({ outcome });
  guests.onLaunch = (outcome, ms) => launches.observe({ outcome }, ms / 1000);

  const connections = new Counter(named("connections_total", "Times that the link to the control plane came up."));
  uplink.onConnected = () => connections.inc();
  gauge("connected", "1 while the link to the control plane is up.", () => Number(uplink.isConnected));
  gauge("execs_running", "Execs that are running.", () => execs.runningCount);
  gauge("pool_guests", "Guests that are started ahead and free.", () => guests.pooled);
  gauge("spool_bytes", "Output of ended execs that is kept on disk.", () => execs.spooledBytes);
  gauge("resident_memory_bytes", "The daemon's own memory.", () => process.memoryUsage.rss());
  gauge("host_available_memory_bytes", "The host's available memory.", freemem);
  return registry;
}

/** Serves `GET /metrics`, and returns how to stop. */
export async function serveMetrics(host: string, port: number, watched: Watched, log: Logger): Promise<() => void> {
  const registry = watch(watched);
  const server = createServer(async ({ method, url }, response) => {
    if (method !== "GET" || url?.split("?")[0] !== "/metrics") return response.writeHead(404).end("try GET /metrics\n");
    return response.writeHead(200, { "content-type": registry.contentType }).end(await registry.metrics());
  });
  server.maxConnections = MOST_CONNECTIONS;
  server.timeout = IDLE_MS;
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new Error(`cannot listen on metrics.host and metrics.port: ${messageOf(error)}`);
  });
  server.on("error", (error) => log.warn({ cause: error.message }, "the metrics listener failed"));
  log.info({ host, port: (server.address() as AddressInfo).port }, "serving metrics");
  return () => server.close().closeAllConnections();
}
