import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { PACKAGE } from "../support/runner.ts";

function copyPackage(name: string, folder: string) {
  const [from, to] = [join(PACKAGE, "node_modules", name), join(folder, name)];
  if (!existsSync(from) || existsSync(to)) return;
  cpSync(from, to, { recursive: true, dereference: true });
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(from, "package.json"), "utf8"));
  for (const each of Object.keys({ ...dependencies, ...optionalDependencies })) copyPackage(each, folder);
}

/** Settings for a sandbox with no network, and with Node, Vite and ws. They are copies: a runner never mounts its own. */
export function withToolchain(folder: string) {
  const node = realpathSync(process.execPath);
  const prefix = dirname(dirname(node));
  const libraries = execFileSync("ldd", [node], { encoding: "utf8" }).match(/(?<==> )\/\S+/g) ?? [];
  for (const file of [node, ...libraries.filter((path) => path.startsWith(`${prefix}/`))])
    cpSync(realpathSync(file), join(folder, "node", relative(prefix, file)));
  for (const name of ["vite", "ws"]) copyPackage(name, join(folder, "modules"));
  return {
    network: "off",
    limits: { cpus: 1, memoryMb: 768 },
    env: { OPENSSL_CONF: "/dev/null" },
    mounts: [
      { path: join(folder, "node"), target: "/mnt/node" },
      { path: join(folder, "modules"), target: "/workspace/node_modules" },
    ],
  };
}
