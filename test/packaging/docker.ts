import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { PACKAGE } from "../support/runner.ts";

/** The name that the compose files expect, and where the build leaves it. */
export const IMAGE = "sandplane";
export const ARCHIVE = join(PACKAGE, ".tools/image/sandplane.tar");
/** In the build's secrets, so that a test can look for them in the image. */
export const SECRET_MARK = "only-for-this-build";

/** Runs a client of the engine at `socket` with only these variables, and gives what it printed. */
export async function client(socket: string, [program = "", ...args]: string[], env = {}) {
  const { stdout } = await promisify(execFile)(program, args, {
    env: { PATH: "/usr/bin:/bin", HOME: "/nonexistent", DOCKER_HOST: `unix://${socket}`, ...env },
    maxBuffer: 2 ** 26,
  });
  return stdout.trim();
}

/** Debian's client, which matches its engine. */
export const dockerAt =
  (socket: string) =>
  (...args: string[]) =>
    client(socket, ["docker", ...args], { DOCKER_BUILDKIT: "1", DOCKER_CONFIG: `${socket}.client` });
