import type { Command } from "commander";

export function registerPreviews(_program: Command): void {}
