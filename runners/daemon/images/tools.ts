import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { unusable } from "./manifest.ts";

const KEPT_OUTPUT = 600;

export interface ToolOptions {
  signal: AbortSignal;
  cwd?: string;
  onStart?: (pid: number) => void;
}

export function hasTool(name: string): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((folder) => folder && existsSync(join(folder, name)));
}

export function needTool(name: string): void {
  if (!hasTool(name)) throw unusable(`${name} is not installed on the runner's host: install the package of that name`);
}

/** Runs a program without the daemon's environment, and gives the end of its output. It has ended when this settles. */
export function runTool(name: string, args: string[], { signal, cwd = "/", onStart }: ToolOptions): Promise<string> {
  return new Promise((resolve, reject) => {
    const env = { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd };
    const child = spawn(name, args, { cwd, env, signal, killSignal: "SIGKILL", stdio: ["ignore", "pipe", "pipe"] });
    let said = "";
    const keep = (text: unknown): void => {
      said = `${said}${text}`.slice(-KEPT_OUTPUT);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", keep);
    child.on("error", keep).on("close", (code, killedBy) => {
      if (code === 0) return resolve(said);
      const failure = new Error(`${name} failed: ${said.trim().split("\n").at(-1) || (killedBy ?? code)}`);
      reject(signal.reason ?? Object.assign(failure, /no space left on device/i.test(said) && { code: "ENOSPC" }));
    });
    if (child.pid) onStart?.(child.pid);
  });
}
