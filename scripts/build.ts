// Builds what an installed package runs, since Node strips no types under node_modules. A checkout uses none of it.
import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type BuildOptions, build } from "esbuild";
import { writePlane } from "../client/cli/local/package.ts";
import { PACKAGE } from "../runners/backends/package.ts";

const dist = (name: string): string => join(PACKAGE, "dist", name);
const MODULES: BuildOptions = {
  absWorkingDir: PACKAGE,
  bundle: true,
  splitting: true,
  format: "esm",
  packages: "external",
  chunkNames: "[name]-[hash]",
};

for (const name of ["cli", "sdk", "types", "plane"]) rmSync(dist(name), { recursive: true, force: true });
await Promise.all([
  // Flat, so that every chunk is as deep as `runners/backends/package.ts` takes it to be.
  build({ ...MODULES, entryPoints: ["client/cli/main.ts"], outdir: dist("cli"), platform: "node", target: "node22" }),
  build({
    ...MODULES,
    entryPoints: { index: "client/sdk/index.ts", node: "client/sdk/node/index.ts" },
    outdir: dist("sdk"),
    platform: "neutral",
    target: "es2022",
  }),
  promisify(execFile)(join(PACKAGE, "node_modules/.bin/tsc"), ["--project", join(PACKAGE, "tsconfig.types.json")]),
  writePlane(dist("plane")),
]);
