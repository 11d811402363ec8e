import type { Command } from "commander";

export function registerUsage(_program: Command): void {}
