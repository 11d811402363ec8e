import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { connect, type Server } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { startEngine } from "../support/engines.ts";
import { needPrograms } from "../support/programs.ts";
import { PACKAGE } from "../support/runner.ts";
import { ARCHIVE, client, dockerAt } from "./docker.ts";
import { tool } from "./tools.ts";

/** Reserved for documentation, and assigned only in the engine's own network namespace. */
export const RELAY_ADDRESS = "192.0.2.1";
const HAND_OVER_LISTENER = `const server = net.createServer().listen(0, "${RELAY_ADDRESS}", () =>
  process.send(server.address().port, server, () => process.exit()))`;

/** An operator's machine: a private engine with a network of its own, that has the image. */
export async function startHost() {
  needPrograms({ ip: "iproute2", curl: "curl" });
  const engine = await startEngine("docker");
  const docker = dockerAt(engine.socket);
  const enter = `--net=/proc/${engine.pid}/ns/net`;
  const run = (...argv: string[]) => execFileSync("nsenter", [enter, ...argv], { encoding: "utf8" });
  run("ip", "link", "set", "lo", "up");
  run("ip", "address", "add", RELAY_ADDRESS, "dev", "lo");
  await docker("load", "--input", ARCHIVE);

  /** Where containers find a server that listens on our loopback. */
  const relayTo = async (url: string) => {
    const child = spawn("nsenter", [enter, process.execPath, "-e", HAND_OVER_LISTENER], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const [port, server] = (await once(child, "message")) as [number, Server];
    server.unref().on("connection", (socket) => {
      const target = connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
      pipeline(socket.setNoDelay(), target, socket, () => {});
    });
    return `http://${RELAY_ADDRESS}:${port}`;
  };

  /** One of the files in deploy/, as it is. Its variables can be changed between commands. */
  const project = (way: string, variables: Record<string, string> = {}, ...overrides: string[]) => {
    const files = [join(PACKAGE, `deploy/compose.${way}.yaml`), ...overrides].map((file) => `--file=${file}`);
    const compose = (...args: string[]) =>
      client(engine.socket, [tool("docker-compose"), ...files, ...args], variables);
    return {
      variables,
      compose,
      /** Resolves once the health check has passed. */
      up: (...flags: string[]) =>
        compose("up", "--wait", ...flags).catch(async (error) => {
          throw new Error(`${error.message}\n${await compose("logs")}`);
        }),
      inspect: async () => JSON.parse(await docker("inspect", await compose("ps", "--all", "--quiet")))[0],
    };
  };

  const socketVariables = { DOCKER_SOCKET: engine.socket, DOCKER_GID: String(statSync(engine.socket).gid) };
  return { docker, run, relayTo, project, socketVariables, stop: engine.stop };
}

export type Host = Awaited<ReturnType<typeof startHost>>;
