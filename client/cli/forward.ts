import { once } from "node:events";
import { type AddressInfo, createServer, isIPv6, type Server, type Socket } from "node:net";
import { InvalidArgumentError } from "commander";
import { messageOf } from "../../protocol/errors.ts";
import type { Forward } from "../sdk/forward.ts";
import { type ClientFlags, connect, findSandbox } from "./connect.ts";
import { warn, write } from "./print.ts";
import { shutdownSignal } from "./shutdown.ts";
import { parsePort } from "./up.ts";

export interface Mapping {
  local: number;
  remote: number;
}

export function mapping(text: string, earlier: Mapping[] = []): Mapping[] {
  const [local = 0, remote = local, ...rest] = text.split(":").map(parsePort);
  if (remote === 0 || rest.length > 0) throw new InvalidArgumentError("Give PORT or LOCAL:PORT. Only LOCAL may be 0.");
  return [...earlier, { local, remote }];
}

async function carry(socket: Socket, forward: Forward): Promise<void> {
  const { readable, writable } = await forward.connect();
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  const inward = async (): Promise<void> => {
    for await (const bytes of socket.iterator({ destroyOnReturn: false })) await writer.write(bytes);
    await writer.close();
  };
  const outward = async (): Promise<void> => {
    for (let { value } = await reader.read(); value; { value } = await reader.read()) {
      await new Promise((resolve, reject) => socket.write(value, (error) => (error ? reject(error) : resolve(null))));
    }
    socket.end();
  };
  const answered = outward();
  // A server may refuse what it is sent and close, and its answer must still arrive.
  const sent = inward().catch((error) =>
    socket.destroyed ? Promise.reject(error) : answered.then(() => Promise.reject(error)),
  );
  await Promise.all([answered, sent]).catch(async (error) => {
    await Promise.allSettled([reader.cancel(), writer.abort()]);
    throw error;
  });
}

function serve(forward: Forward, remote: number): Server {
  return createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    socket.on("error", () => {});
    carry(socket, forward).catch((error) => {
      if (socket.destroyed) return;
      warn(`port ${remote}: ${messageOf(error)}`);
      // A plain close would pass for the end of a whole answer.
      if (socket.writableEnded) socket.destroy();
      else socket.resetAndDestroy();
    });
  });
}

export async function forwardPorts(
  target: string,
  mappings: Mapping[],
  flags: ClientFlags & { bind: string },
): Promise<void> {
  const sandbox = await findSandbox(connect(flags), target);
  const lines: string[] = [];
  for (const { local, remote } of mappings) {
    const server = serve(await sandbox.forward(remote), remote).listen(local, flags.bind);
    await once(server, "listening");
    server.on("error", (error) => warn(messageOf(error)));
    const { address, port } = server.address() as AddressInfo;
    lines.push(`${isIPv6(address) ? `[${address}]` : address}:${port} -> ${remote}\n`);
  }
  const ended = once(shutdownSignal(), "abort");
  await write("stdout", lines.join(""));
  await ended;
  process.exit(0);
}
