import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { check, cString, libc } from "../linux/libc.ts";

const CLONE_NEWNS = 0x20000;
const MS_BIND = 0x1000;
const MS_REC = 0x4000;
const MS_SLAVE = 0x80000;

export const STAGE = "/run/sandplane-stage";

export function mount(source: string, target: string, type: string, flags: number, options = ""): void {
  check(libc.mount(cString(source), cString(target), cString(type), flags, cString(options)), `mounting ${target}`);
}

/** For this thread and its children. Nothing that they mount shows outside. */
export function enterMountNamespace(): void {
  check(libc.unshare(CLONE_NEWNS), "making a mount namespace");
  mount("none", "/", "", MS_REC | MS_SLAVE);
}

/**
 * A sandbox's uid cannot walk through a private folder such as `/root`. So the paths are bound under a public one,
 * in a mount namespace that only the launcher and its children see, and that ends with them.
 */
export function stage({ paths }: { paths: string[] }): string[] {
  if (process.getuid?.() !== 0) return paths;
  enterMountNamespace();
  mkdirSync(STAGE, { recursive: true });
  mount("tmpfs", STAGE, "tmpfs", 0, "mode=711");
  return paths.map((path, index) => {
    const target = `${STAGE}/${index}`;
    if (statSync(path).isDirectory()) mkdirSync(target);
    else writeFileSync(target, "");
    mount(path, target, "", MS_BIND);
    return target;
  });
}
