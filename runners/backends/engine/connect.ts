import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { withDeadline } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { Settings } from "../../daemon/settings.ts";
import { EngineApi } from "./api.ts";
import { type EngineName, socketsOf } from "./sockets.ts";

const GREETING_MS = 10_000;

const ADVICE = {
  docker: {
    start: "start it, as with `systemctl start docker`",
    permit: "add the runner's user to the group that owns the socket (usually docker), and log in again",
  },
  podman: {
    start: "start its API, as with `systemctl --user enable --now podman.socket` (as root, without --user)",
    permit: "use the rootless Podman of the runner's own user, or run the runner as the socket's owner",
  },
};

interface Version {
  Version: string;
  ApiVersion: string;
  Components?: Array<{ Name: string }>;
}

export interface Info {
  DefaultRuntime: string;
  Runtimes: Record<string, unknown> | null;
  SecurityOptions: string[] | null;
  MemoryLimit: boolean;
  SwapLimit: boolean;
  PidsLimit: boolean;
  CpuCfsQuota: boolean;
  /** Podman 4 says so here alone. */
  Rootless?: boolean;
}

export interface Engine {
  name: EngineName;
  version: string;
  api: EngineApi;
  info: Info;
  /** Such as `rootless`, `userns` and `selinux`. */
  security: string[];
}

function whyUnreachable(name: EngineName, socket: string, error: unknown): string {
  const { code } = error as { code?: string };
  if (code === "EACCES" || code === "EPERM") return `no permission to use ${socket}: ${ADVICE[name].permit}`;
  if (code !== "ENOENT" && code !== "ECONNREFUSED")
    return `${socket} does not answer as ${name} does (${messageOf(error)}): restart ${name}, or correct engine.socket`;
  const installed = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, name)));
  if (code === "ENOENT" && !installed)
    return `${name} is not installed, and there is no ${socket}: install it, or set engine.socket to its socket`;
  return `${name} is not running at ${socket}: ${ADVICE[name].start}, or set engine.socket to its socket`;
}

function checkRuntime({ name, info }: Engine, runtime: string): void {
  // Podman's Docker API ignores the runtime that a container asks for.
  if (name === "podman" && runtime !== info.DefaultRuntime) {
    throw new Error(
      `engine.runtime is ${runtime}, but podman runs containers with ${info.DefaultRuntime}: ` +
        `set runtime = "${runtime}" under [engine] in its containers.conf, and restart its service`,
    );
  }
  const known = Object.keys(info.Runtimes ?? {});
  if (name === "podman" || known.includes(runtime)) return;
  throw new Error(
    `engine.runtime is ${runtime}, which docker does not know: add it to "runtimes" in daemon.json and restart docker, ` +
      `or choose one of ${known.join(", ")}`,
  );
}

/** The first line of a failure names its cause and its fix. */
export async function connect(name: EngineName, settings: Settings["engine"]): Promise<Engine> {
  const sockets = socketsOf(name, settings.socket, process.env, process.getuid?.() ?? 0);
  const socket = sockets.find((path) => existsSync(path)) ?? sockets[0] ?? "";
  const greeting = new EngineApi(socket).call<Version>("GET", "/version");
  const version = await withDeadline(greeting, GREETING_MS, () => new Error("it is silent")).catch((error) => {
    throw new Error(whyUnreachable(name, socket, error));
  });
  const found = version.Components?.some(({ Name }) => /podman/i.test(Name)) ? "podman" : "docker";
  if (found !== name) {
    throw new Error(
      `${socket} is ${found}'s socket: use the ${found} backend, or set engine.socket to that of ${name}`,
    );
  }
  const api = new EngineApi(socket, version.ApiVersion);
  const info = await api.call<Info>("GET", "/info");
  const security = (info.SecurityOptions ?? []).map((option) => /^name=(\w+)/.exec(option)?.[1] ?? option);
  if (info.Rootless) security.push("rootless");
  const engine = { name, version: version.Version, api, info, security };
  if (settings.runtime) checkRuntime(engine, settings.runtime);
  return engine;
}
