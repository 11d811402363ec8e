import type { Command } from "commander";

export function registerImages(program: Command): void {
  program.command("images").description("list and import images, and log in to registries");
}
