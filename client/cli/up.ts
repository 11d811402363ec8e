import { type Command, InvalidArgumentError } from "commander";
import { PREVIEW_DOMAIN } from "../../protocol/ports.ts";
import type { UpFlags } from "./local/up.ts";
import { shutdownSignal } from "./shutdown.ts";

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}

function parseDomain(text: string): string {
  if (PREVIEW_DOMAIN.test(text)) return text;
  throw new InvalidArgumentError("Give a name such as example.com, or an origin such as https://example.com:8443.");
}

export function registerUp(program: Command): void {
  program
    .command("up")
    .description("run the control plane and one runner on this machine")
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "the port to listen on", parsePort, 8787)
    .option("--base <dir>", "where state is kept (default: ~/.local/state/sandplane)")
    .option("--config <file>", "the runner's settings, in TOML")
    .option("--preview-domain <domain>", "what previews' hosts end in (default: localhost)", parseDomain)
    .option("--cors-origins <list>", "the origins whose pages may call the API, with commas between (default: none)")
    .option("--no-runner", "serve only the API")
    .action(async (flags: UpFlags) => {
      const signal = shutdownSignal();
      await (await import("./local/up.ts")).up(flags, signal);
      process.exit(0);
    });
}
