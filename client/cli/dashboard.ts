import type { Command } from "commander";
import { LIMITS } from "../../protocol/limits.ts";
import { admin, type ClientFlags, clientCommand } from "./connect.ts";

export function registerDashboard(program: Command): void {
  const description = `print a link that signs in to the dashboard, once, within ${LIMITS.signInCodeMs / 60_000} minutes`;
  clientCommand(program, "dashboard", description).action(async (flags: ClientFlags) => {
    console.log((await admin(flags).signIns.create()).url);
  });
}
