export * from "../index.ts";
export { type Mount, type SandboxProcess, type SpawnOptions, spawn } from "./spawn.ts";
