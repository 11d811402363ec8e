import type { Command } from "commander";
import { settingsFrom } from "../sdk/settings.ts";
import { type ClientFlags, credentialsFor } from "./connect.ts";

export function registerMcp(program: Command): void {
  program
    .command("mcp")
    .description("serve the control plane's MCP tools on stdin and stdout")
    .option("--base <dir>", "use the credentials that `sandplane up` wrote in this folder")
    .action(async ({ base }: ClientFlags) => {
      const { url, token } = settingsFrom(credentialsFor(base, "token"));
      // Loaded only now, because the SDK would slow every other command's start.
      const { relay } = await import("./mcp-relay.ts");
      await relay(new URL(`${url}/mcp`), token);
    });
}
