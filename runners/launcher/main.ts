// The daemon's one helper process. It spawns without stalling the daemon, and makes system calls that Node lacks.
import { messageOf } from "../../protocol/errors.ts";
import type { LauncherMethods } from "../../protocol/launcher.ts";
import { Peer, serveWith } from "../../protocol/peer.ts";
import { inspect } from "./disk.ts";
import { launch } from "./launch.ts";
import { remove } from "./remove.ts";
import { stage } from "./stage.ts";

async function bundle({ entry, outfile }: LauncherMethods["bundle"]["params"]): Promise<null> {
  const { outputs } = await Bun.build({ entrypoints: [entry], target: "bun", format: "cjs", bytecode: true }).catch(
    (error: AggregateError) => Promise.reject(new Error(error.errors.map(messageOf).join("; "))),
  );
  for (const output of outputs) await Bun.write(output.kind === "bytecode" ? `${outfile}.jsc` : outfile, output);
  return null;
}

const toDaemon = Bun.stdout.writer();
const peer = new Peer({
  side: "listener",
  send: (bytes) => {
    void toDaemon.write(bytes);
    void toDaemon.flush();
  },
  close: () => process.exit(0),
  serve: serveWith<LauncherMethods>({ bundle, stage, launch, inspect, remove }),
});

for await (const bytes of Bun.stdin.stream()) peer.receive(bytes);
peer.close("the daemon has gone");
