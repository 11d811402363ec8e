import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

async function ask(socket: string, method: string, path: string) {
  const [response] = await once(
    request({ socketPath: socket.replace(/^unix:\/\//, ""), method, path }).end(),
    "response",
  );
  return text(response);
}

/** The ids of an engine's containers, running or not, that have this text in a name or a label. */
export async function containersOf(socket: string, mark: string): Promise<string[]> {
  const all: Array<{ Id: string; Names: unknown; Labels: unknown }> = JSON.parse(
    await ask(socket, "GET", "/containers/json?all=true"),
  );
  return all.filter(({ Names, Labels }) => JSON.stringify([Names, Labels]).includes(mark)).map(({ Id }) => Id);
}

/** An engine that does not answer has been stopped by its test, which then owns what is left. */
export async function removeContainers(socket: string, mark: string) {
  const ids = await containersOf(socket, mark).catch(() => []);
  await Promise.all(ids.map((id) => ask(socket, "DELETE", `/containers/${id}?force=true&v=true`)));
}
