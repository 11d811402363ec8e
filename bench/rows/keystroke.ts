import { on, once } from "node:events";
import type { Exec } from "../../protocol/api/execs.ts";
import { Channel } from "../../protocol/call.ts";
import { interruption } from "../harness/cleanup.ts";
import { timed } from "../harness/timing.ts";
import { SANDBOXES } from "../product/rest-api.ts";
import { bareRelay } from "../relay/start.ts";
import type { Row } from "./row.ts";
import { openSandbox, repeat } from "./steps.ts";

const SAMPLES_A_TURN = 100;
/** With the samples, they stay within the 4,095 characters that a terminal takes on one line. */
const WARM_UP_TURNS = 10;
const KEY = Buffer.from("k");
const ECHO = Buffer.from([Channel.stdout, ...KEY]);

async function warmed(turn: () => Promise<number[]>): Promise<typeof turn> {
  await repeat(WARM_UP_TURNS, turn);
  return turn;
}

export const keystroke: Row = {
  name: "keystroke",
  title: "a keystroke's echo",
  unit: "ms",
  target: { against: "baseline", ratio: 1 / 1.5 },
  pool: true,
  without: ["wrangler", "peers"],
  rounds: { full: 5, quick: 1 },
  async prepare(contender) {
    const sandbox = await openSandbox(contender);
    const execs = `${SANDBOXES}/${sandbox}/execs`;
    const { id } = await contender.http.json<Pick<Exec, "id">>("POST", execs, {
      argv: ["cat"],
      pty: true,
      wait: false,
    });
    const socket = contender.http.webSocket(`${execs}/${id}/attach`);
    const messages = on(socket, "message", { close: ["close"], signal: interruption });
    await once(socket, "open");

    const type = async (): Promise<void> => {
      socket.send(KEY);
      for (;;) {
        const { done, value: [data, isBinary] = [] } = await messages.next();
        if (done) throw new Error("The socket closed before the echo");
        if (!isBinary) continue;
        if (ECHO.equals(data)) return;
        throw new Error(`Expected the key's echo, and got ${JSON.stringify(String(data))}`);
      }
    };
    let bytes = 0;
    return {
      turn: await warmed(async () => {
        const samples = await repeat(SAMPLES_A_TURN, () => timed(type));
        bytes += SAMPLES_A_TURN * KEY.length;
        socket.send(JSON.stringify({ type: "ack", bytes }));
        return samples;
      }),
      async finish() {
        socket.terminate();
        await contender.remove(sandbox);
      },
    };
  },
  async baseline() {
    const relay = await bareRelay();
    return {
      name: "an empty request to the bare relay",
      turn: await warmed(() => repeat(SAMPLES_A_TURN, () => timed(() => relay.send("GET", "/empty")))),
    };
  },
};
