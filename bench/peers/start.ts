import { startEngine, type TestEngine } from "../../test/support/engines.ts";
import type { EngineSpec } from "../backends.ts";
import type { Contender } from "../contender.ts";
import { defer, interruption } from "../harness/cleanup.ts";
import { Http } from "../harness/http.ts";
import { log } from "../harness/log.ts";
import { engineContender, IMAGE } from "./engine-api.ts";
import { imageTar } from "./image.ts";

export interface Peer extends Contender {
  version: string;
  engine: TestEngine;
}

/** Starts a private engine, which runs until the clean-up. Every one gets the same image. */
export async function startPeer({ name, kind, runtime }: EngineSpec): Promise<Peer> {
  log(`Starting ${name}`);
  const engine = await startEngine(kind, { uid: 0, ...(runtime && { runtime }) });
  defer(engine.stop);
  // Ctrl-C may cut requests short: killing the engine removes its containers.
  const http = new Http({ socketPath: engine.socket, signal: interruption });
  await http.send("POST", `/images/create?fromSrc=-&repo=${IMAGE}`, imageTar());
  const info = await http.json<{ ServerVersion: string; Driver: string }>("GET", "/info");
  const version = `${info.ServerVersion} (${info.Driver})`;
  return { ...engineContender(name, engine.pid, http, runtime), version, engine };
}
