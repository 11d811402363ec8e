import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { messageOf } from "../../protocol/errors.ts";
import { newId } from "../../protocol/ids.ts";
import { SYSTEM_IMAGE } from "../../protocol/images.ts";
import type { Backend } from "../backends/backend.ts";
import { BACKENDS, type BackendName, candidates } from "../backends/choose.ts";
import { Launcher } from "../backends/launcher.ts";
import { requireOwnBase } from "./images/import.ts";
import { openImages } from "./images/index.ts";
import { type Ground, prepareBase, prepareGround, probe } from "./probe.ts";
import type { Settings } from "./settings.ts";

const ON_REQUEST: BackendName[] = ["e2b", "host"];

type Abilities = Pick<Backend, "isolation" | "enforcement" | "features" | "shortfalls">;

export type Finding = { backend: BackendName } & (({ works: true } & Abilities) | { works: false; problem: string });

export interface Diagnosis {
  backends: Finding[];
  image: { name: string; problem: string | null };
  /** What a runner with these settings would use. Null if it would not start. */
  chosen: BackendName | null;
}

async function examine(name: BackendName, ground: Ground): Promise<Finding> {
  try {
    const { backend, guests } = await probe(name, ground);
    await guests.close();
    await backend.dropImage?.(ground.systemImage.id);
    const { isolation, enforcement, shortfalls } = backend;
    const features = [...backend.features, ...(backend.network?.features ?? [])];
    return { backend: name, works: true, isolation, enforcement, features, shortfalls };
  } catch (error) {
    return { backend: name, works: false, problem: messageOf(error) };
  }
}

/** Tries every isolating backend with a real sandbox, in a folder of its own, so a running daemon is not disturbed. */
export async function diagnose(settings: Settings, base: string): Promise<Diagnosis> {
  const allowed = candidates(settings);
  const names = (Object.keys(BACKENDS) as BackendName[]).filter(
    (name) => !ON_REQUEST.includes(name) || allowed.includes(name),
  );
  const [launcher, log] = [new Launcher(), pino({ level: "silent" })];
  const made = mkdirSync(base, { recursive: true, mode: 0o700 });
  requireOwnBase(base);
  const scratch = prepareBase(mkdtempSync(join(base, "doctor-")));
  try {
    const plain = { ...settings, pool: { size: 0 }, images: { ...settings.images, default: SYSTEM_IMAGE } };
    const ground = await prepareGround({ runnerId: newId("rn"), base: scratch, launcher, settings: plain, log });
    const backends: Finding[] = [];
    for (const name of names) backends.push(await examine(name, ground));
    const name = settings.images.default;
    const problem =
      name === SYSTEM_IMAGE ? null : await openImages({ base, settings, launcher, log }).then(() => null, messageOf);
    const working = backends.find(({ backend, works }) => works && allowed.includes(backend));
    return { backends, image: { name, problem }, chosen: (!problem && working?.backend) || null };
  } finally {
    await launcher.call("remove", { path: made ? base : scratch }).finally(() => launcher.close());
  }
}
