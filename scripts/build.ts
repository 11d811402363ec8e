// Builds what an installed package runs, since Node strips no types under node_modules. A checkout uses none of it.
import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { writePlane } from "../client/cli/local/package.ts";
import { PACKAGE } from "../runners/backends/package.ts";

const dist = (name: string): string => join(PACKAGE, "dist", name);
const COMMANDER = join(PACKAGE, "node_modules/commander");
const MODULES: BuildOptions = {
  absWorkingDir: PACKAGE,
  bundle: true,
  splitting: true,
  format: "esm",
  packages: "external",
  chunkNames: "[name]-[hash]",
};

/** Importing a built-in reads all its exports, which loads much that no command uses. Commander imports several. */
const QUICK_START: Plugin = {
  name: "quick-start",
  setup(bundler) {
    bundler.onResolve({ filter: /^commander$/ }, () => ({ path: join(COMMANDER, "index.js") }));
    bundler.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: "built-in" }));
    bundler.onLoad({ filter: /./, namespace: "built-in" }, ({ path }) => {
      const loaded = `process.getBuiltinModule("${path}")`;
      // The bundler's wrapper would wake the lazy properties of these two, unless they are inherited.
      return { contents: `module.exports = ${/^node:(fs|util)$/.test(path) ? `Object.create(${loaded})` : loaded};` };
    });
  },
};

for (const name of ["cli", "sdk", "types", "plane"]) rmSync(dist(name), { recursive: true, force: true });
await Promise.all([
  // Flat, so that every chunk is as deep as `runners/backends/package.ts` takes it to be.
  build({
    ...MODULES,
    entryPoints: ["client/cli/main.ts"],
    outdir: dist("cli"),
    platform: "node",
    target: "node22",
    plugins: [QUICK_START],
  }),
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
cpSync(join(COMMANDER, "LICENSE"), dist("cli/commander.LICENSE"));
