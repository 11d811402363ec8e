import type { Command } from "commander";

type Register = (program: Command) => void;

/** The commands that each module registers, in the order of the help. */
export const MODULES: Record<string, () => Promise<Register>> = {
  up: async () => (await import("./up.ts")).registerUp,
  dashboard: async () => (await import("./dashboard.ts")).registerDashboard,
  "run exec": async () => (await import("./run.ts")).registerRun,
  "create seed ls rm": async () => (await import("./sandboxes.ts")).registerSandboxes,
  shell: async () => (await import("./shell.ts")).registerShell,
  logs: async () => (await import("./logs.ts")).registerLogs,
  cp: async () => (await import("./cp.ts")).registerCp,
  files: async () => (await import("./files.ts")).registerFiles,
  "pause resume stop fork snapshots": async () => (await import("./states.ts")).registerStates,
  "tokens tenants runners": async () => (await import("./administration.ts")).registerAdministration,
  "profiles secrets approvals settings": async () => (await import("./policy.ts")).registerPolicy,
  images: async () => (await import("./images.ts")).registerImages,
  "preview previews forward": async () => (await import("./previews.ts")).registerPreviews,
  "usage metrics": async () => (await import("./usage.ts")).registerUsage,
  audit: async () => (await import("./audit.ts")).registerAudit,
  mcp: async () => (await import("./mcp.ts")).registerMcp,
  runner: async () => (await import("./runner.ts")).registerRunner,
  deploy: async () => (await import("./deploy/command.ts")).registerDeploy,
  "doctor health": async () => (await import("./doctor.ts")).registerDoctor,
};

/** Loading is most of a start, so a command loads only its own module. Help and mistakes need them all. */
export async function registerFor(program: Command, firstWord = ""): Promise<void> {
  if (firstWord === "--version" || firstWord === "-V") return;
  const own = Object.entries(MODULES).find(([names]) => names.split(" ").includes(firstWord))?.[1];
  const loaded = await Promise.all((own ? [own] : Object.values(MODULES)).map((load) => load()));
  for (const register of loaded) register(program);
}
