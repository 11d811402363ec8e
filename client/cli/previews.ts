import type { Command } from "commander";
import type { Preview } from "../../protocol/api/previews.ts";
import { type ClientFlags, clientCommand, connect, findSandbox, showing } from "./connect.ts";
import { eachOf } from "./exit.ts";
import { forwardPorts, mapping } from "./forward.ts";
import { type Columns, printItem, printList, showTime } from "./print.ts";
import { parsePort } from "./up.ts";
import { duration } from "./values.ts";

const COLUMNS: Columns<Preview> = {
  ID: (preview) => preview.id,
  PORT: (preview) => preview.port,
  ACCESS: (preview) => (preview.public ? "public" : "private"),
  EXPIRES: (preview) => showTime(preview.expiresAt),
  URL: (preview) => preview.url,
};

export function registerPreviews(program: Command): void {
  showing(program, "preview <sandbox>", "print a link to a port in a sandbox")
    .argument("<port>", "the port that the app listens on", parsePort)
    .option("--public", "let in anybody who knows the address")
    .option("--expires <duration>", "how long it works (default: 1d)", duration)
    .action(async (target: string, port: number, flags: ClientFlags & { public?: boolean; expires?: number }) => {
      const { previews } = await findSandbox(connect(flags), target);
      const preview = await previews.create(port, { public: flags.public, expiresInMs: flags.expires });
      await printItem(preview, preview.url, flags);
    });

  const group = program.command("previews").description("list and revoke previews");
  showing(group, "ls <sandbox>", "list a sandbox's previews").action(async (target: string, flags: ClientFlags) => {
    const { previews } = await findSandbox(connect(flags), target);
    await printList(await previews.list().all(), COLUMNS, flags);
  });
  clientCommand(group, "rm <sandbox> <ids...>", "revoke previews").action(
    async (target: string, ids: string[], flags: ClientFlags) => {
      const { previews } = await findSandbox(connect(flags), target);
      await eachOf(ids, (id) => previews.revoke(id));
    },
  );

  clientCommand(program, "forward <sandbox>", "pass TCP connections on this machine to ports in a sandbox")
    .argument("<ports...>", "PORT or LOCAL:PORT, where a LOCAL of 0 takes a free one", mapping)
    .option("--bind <address>", "where to listen; whoever can connect there is let in", "127.0.0.1")
    .action(forwardPorts);
}
