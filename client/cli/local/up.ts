import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { newSecret } from "../../../protocol/ids.ts";
import { runDaemon } from "../../../runners/daemon/daemon.ts";
import { openExclusive } from "../../../runners/daemon/exclusive.ts";
import { joinedId, writePrivateJson } from "../../../runners/daemon/identity.ts";
import { NoBackend } from "../../../runners/daemon/probe.ts";
import { loadSettings } from "../../../runners/daemon/settings.ts";
import { Sandplane } from "../../sdk/index.ts";
import { defaultBase } from "../base.ts";
import { workingToken } from "../working-token.ts";
import { greeting, printsToLog } from "./greeting.ts";
import { startPlane } from "./plane.ts";

export interface UpFlags {
  host: string;
  port: number;
  base?: string;
  runner: boolean;
  config?: string;
  previewDomain?: string;
  corsOrigins?: string;
}

interface Secrets {
  adminToken: string;
  token?: string;
  secretsKey?: string;
}

function loadSecrets(path: string): Secrets {
  if (!existsSync(path)) writePrivateJson(path, { adminToken: newSecret("sp") });
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    // The parser's own message would quote the tokens.
    throw new Error(`cannot read ${path}: remove it to get new tokens, and then store any secrets again`);
  }
}

/** Revoking again is what gives a revoked runner its way back. */
async function joinTokenFor({ runners }: Sandplane, id: string | undefined): Promise<string | undefined> {
  if (!id) return (await runners.create({ name: "local" })).token;
  const isRevoked = (await runners.list().all()).some((runner) => runner.id === id && runner.state === "revoked");
  return isRevoked ? (await runners.revoke(id)).token : undefined;
}

/** Runs the control plane and one runner until the signal aborts. */
export async function up(flags: UpFlags, signal: AbortSignal): Promise<void> {
  const settings = loadSettings({}, process.env, flags.config);
  const base = resolve(flags.base ?? defaultBase());
  const [folder, runnerBase] = [join(base, "plane"), join(base, "runner")];
  const [secretsPath, credentialsPath] = [join(base, "secrets.json"), join(base, "credentials.json")];
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
  const lock = openExclusive(join(folder, "lock"), `another "sandplane up" is using ${base}`);
  // Its presence says that the plane is ready.
  rmSync(credentialsPath, { force: true });
  const { adminToken, token: savedToken, secretsKey = newSecret("sp") } = loadSecrets(secretsPath);
  writePrivateJson(secretsPath, { adminToken, token: savedToken, secretsKey });
  const { host, port, previewDomain, corsOrigins } = flags;
  const served = { host, port, previewDomain, corsOrigins };
  const { url, miniflare } = await startPlane({ ...served, folder, adminToken, secretsKey });
  try {
    const admin = new Sandplane({ url, token: adminToken });
    const token = await workingToken(admin, savedToken, "local");
    writePrivateJson(secretsPath, { adminToken, token, secretsKey });
    const link = printsToLog() ? undefined : (await admin.signIns.create()).url;
    const announced = Promise.withResolvers<string | undefined>();
    void announced.promise.then((withoutRunner) => {
      writePrivateJson(credentialsPath, { url, token, adminToken });
      console.log(greeting({ url, base, isDefault: flags.base === undefined, link, withoutRunner }));
    });
    if (flags.runner) {
      await runDaemon({
        settings: { ...settings, runner: { ...settings.runner, url } },
        base: runnerBase,
        ownPaths: [base, flags.config],
        joinToken: await joinTokenFor(admin, joinedId(runnerBase)),
        signal,
        stopSandboxes: true,
        onOnline: () => announced.resolve(undefined),
      }).catch((error) => (error instanceof NoBackend ? announced.resolve(error.message) : Promise.reject(error)));
    } else {
      announced.resolve("it was started with --no-runner.");
    }
    if (!signal.aborted) await once(signal, "abort");
  } finally {
    await miniflare.dispose();
    lock.close();
  }
}
