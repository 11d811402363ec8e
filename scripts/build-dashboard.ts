import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundleDashboard } from "../client/cli/local/dashboard.ts";

const folder = join(import.meta.dirname, "../dist/dashboard");
const files = await bundleDashboard();
rmSync(folder, { recursive: true, force: true });
mkdirSync(join(folder, "assets"), { recursive: true });
for (const [path, bytes] of files) writeFileSync(join(folder, path), bytes);
