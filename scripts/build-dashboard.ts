import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeDashboard } from "../client/cli/local/package.ts";

const folder = join(import.meta.dirname, "../dist/dashboard");
rmSync(folder, { recursive: true, force: true });
await writeDashboard(folder);
