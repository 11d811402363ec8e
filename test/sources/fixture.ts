import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startServer } from "./http-server.ts";

/** A server for one test. Tests that run side by side must pass their own `onTestFinished`. */
export async function serve(handle, options = {}, atEnd = onTestFinished) {
  const server = await startServer(handle, options);
  atEnd(server.stop);
  return server;
}

export const redirectTo = (base: string) => (request, response) =>
  response.writeHead(302, { location: base + request.url }).end();

export const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

/** The files under the folder that hold any of the texts. */
export function filesHolding(folder: string, ...texts: string[]) {
  const patterns = texts.flatMap((text) => ["-e", text]);
  // With -z it skips the holes of a disk image, and does not hold them as one line.
  return spawnSync("grep", ["-rlazF", "-D", "skip", ...patterns, folder], { encoding: "utf8" }).stdout;
}

/** A self-signed certificate for 127.0.0.1. */
export function makeCertificate(parent: string) {
  const folder = mkdtempSync(join(parent, "tls-"));
  const [keyPath, path] = [join(folder, "key.pem"), join(folder, "cert.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test";
  const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", keyPath, "-out", path];
  execFileSync("openssl", [...request.split(" "), ...rest], { stdio: "ignore" });
  return { path, key: readFileSync(keyPath), cert: readFileSync(path) };
}
