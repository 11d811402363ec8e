import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { messageOf } from "../../../protocol/errors.ts";
import { type Answers, explain } from "./answer.ts";
import { type Bindings, Declined } from "./bindings.ts";
import type { Target } from "./index.ts";
import { passAnswer, passWebSocket } from "./reply.ts";
import { Upstream } from "./upstream.ts";

/** apt sends ten ahead. */
const MOST_PIPELINED = 32;

/** Passes one connection's requests to the target with the real values, and the answers back without them. */
export function proxy(
  client: Duplex,
  target: Target,
  dial: () => Promise<Socket>,
  currentBindings: () => Promise<Bindings>,
): Answers {
  const upstream = new Upstream(target, dial);
  client.once("close", () => upstream.close());
  let underWay = 0;

  async function exchange(request: IncomingMessage, response: ServerResponse, webSocket?: Duplex): Promise<void> {
    const bindings = await currentBindings();
    if (client.destroyed) return;
    const asked = upstream.ask(request, bindings, webSocket !== undefined);
    let isUpgraded = false;
    const passed = new Promise<void>((resolve, reject) => {
      asked.on("error", reject);
      asked.on("response", (answer) => resolve(passAnswer(answer, response, bindings)));
      asked.on("upgrade", (answer, server, head) => {
        server.on("error", reject).unshift(head);
        isUpgraded = true;
        if (webSocket) resolve(passWebSocket(answer, server, webSocket, bindings));
        else server.destroy(new Error("it changed protocols unasked"));
      });
    });
    if (webSocket) asked.end();
    else {
      request.pipe(asked);
      // The server has answered before it had the whole body, so neither connection can be used again.
      response.once("finish", () => asked.writableEnded || request.socket.end());
    }
    await passed.catch((error) => {
      asked.destroy();
      if (error instanceof Declined) throw error;
      // A client knows when to try again after a kept connection has closed, and would not after a 502.
      if (response.headersSent || asked.reusedSocket || isUpgraded) return void client.destroy();
      throw new Declined(502, `${target.host}:${target.port}: ${bindings.scrubber.text(messageOf(error))}`);
    });
  }

  function carry(request: IncomingMessage, response: ServerResponse, webSocket?: Duplex): void {
    if (++underWay > MOST_PIPELINED) return void client.destroy();
    exchange(request, response, webSocket)
      .catch((error) => (error instanceof Declined ? explain(response, error.status, error.message) : client.destroy()))
      .catch(() => client.destroy())
      .finally(() => underWay--);
  }

  return {
    request: carry,
    webSocket(request, socket, head) {
      if (underWay > 0) return void client.destroy();
      socket.unshift(head);
      // For a server that declines the handshake.
      const response = new ServerResponse(request).once("finish", () => socket.end().resume());
      response.shouldKeepAlive = false;
      try {
        response.assignSocket(request.socket);
      } catch {
        // An earlier answer still has the socket. Node gives some by itself, such as 417, and `underWay` misses those.
        return void client.destroy();
      }
      socket.on("drain", () => response.emit("drain"));
      carry(request, response, socket);
    },
  };
}
