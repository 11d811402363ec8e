import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { LauncherMethods } from "../../protocol/launcher.ts";
import { Peer } from "../../protocol/peer.ts";
import { PACKAGE } from "./package.ts";

/** Bun's install script moves the program out of its platform's package. An installer may not have let it run. */
function findBun(): string {
  const folder = dirname(createRequire(import.meta.url).resolve("bun/package.json"));
  const program = `@oven/bun-linux-${process.arch === "arm64" ? "aarch64" : process.arch}/bin/bun`;
  const unmoved = [join(folder, "node_modules", program), join(folder, "..", program)];
  return unmoved.find(existsSync) ?? join(folder, "bin/bun.exe");
}

export const BUN = findBun();
const LAUNCHER_ENTRY = join(PACKAGE, "runners/launcher/main.ts");

/** The daemon's handle on its launcher process, which it starts again if it dies. */
export class Launcher {
  #peer: Peer<LauncherMethods> | undefined;
  #staged: string[] = [];

  async call<Name extends keyof LauncherMethods>(
    method: Name,
    params: LauncherMethods[Name]["params"],
  ): Promise<LauncherMethods[Name]["result"]> {
    if (!this.#peer || this.#peer.closed) this.#peer = this.#start();
    return (await this.#peer.request(method, params)).result;
  }

  async stage(paths: string[]): Promise<string[]> {
    const staged = await this.call("stage", { paths });
    this.#staged = paths;
    return staged;
  }

  close(): void {
    this.#peer?.close("the daemon is stopping");
  }

  #start(): Peer<LauncherMethods> {
    const child = spawn(BUN, ["--no-install", "--no-env-file", LAUNCHER_ENTRY], {
      // Bun runs what it finds configured in its working folder, so that must be one that only root can write.
      cwd: "/",
      env: { PATH: process.env.PATH, BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0", DO_NOT_TRACK: "1" },
      stdio: ["pipe", "pipe", "inherit"],
      // Ctrl-C must not reach it: the daemon needs it while stopping.
      detached: true,
    });
    const peer = new Peer<LauncherMethods>({
      side: "dialer",
      send: (bytes) => child.stdin.write(bytes),
      close: () => child.stdin.end(),
    });
    child.stdout.on("data", (bytes: Buffer) => peer.receive(bytes));
    child.stdin.on("error", (error) => peer.close(`the launcher failed: ${error.message}`));
    child.on("error", (error) => peer.close(`the launcher could not start: ${error.message}`));
    child.on("exit", (code, signal) => peer.close(`the launcher ended with ${signal ?? code}`));
    if (this.#staged.length > 0) peer.open("stage", { paths: this.#staged });
    return peer;
  }
}
