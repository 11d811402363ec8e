import { join } from "node:path";
import type { Contender } from "../contender.ts";
import { interruption } from "../harness/cleanup.ts";
import { Http } from "../harness/http.ts";
import { log } from "../harness/log.ts";
import { scratchFolder } from "../harness/scratch.ts";
import { startService } from "../harness/service.ts";
import { allDone } from "../harness/waiting.ts";
import { confine } from "./confine.ts";
import { engineContender, IMAGE } from "./engine-api.ts";
import { ENGINES, type Engine } from "./engines.ts";
import { imageTar } from "./image.ts";
import { installPeers } from "./install.ts";

export interface Peer extends Contender {
  version: string;
}

async function startEngine(engine: Engine, image: Buffer): Promise<Peer> {
  log(`Starting ${engine.name}`);
  const name = engine.name.toLowerCase();
  const folder = scratchFolder(name);
  const socketPath = join(folder, "api.sock");
  const { argv, env } = engine.configure(folder, socketPath);
  // Ctrl-C may cut requests short: killing the engine removes its containers.
  const http = new Http({ socketPath, signal: interruption });
  const pid = await startService({
    name,
    ...confine(name, argv),
    env: { ...env, TMPDIR: scratchFolder(`${name}-tmp`) },
    isReady: async () => (await http.send("GET", "/_ping")) === "OK",
  });
  await http.send("POST", `/images/create?fromSrc=-&repo=${IMAGE}`, image);
  const info = await http.json<{ ServerVersion: string; Driver: string }>("GET", "/info");
  return { ...engineContender(engine.name, pid, http), version: `${info.ServerVersion} (${info.Driver})` };
}

/** Starts private Docker and Podman engines, each with the same image. */
export function startPeers(): Promise<Peer[]> {
  installPeers();
  const image = imageTar();
  return allDone(ENGINES.map((engine) => startEngine(engine, image)));
}
