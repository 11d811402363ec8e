import { execFileSync } from "node:child_process";
import { findProgram } from "./install.ts";

const PROGRAMS = ["bash", "true", "head", "sleep", "cat"];

/** A root filesystem of the host's own programs and their libraries, so that every contender runs the same binaries. */
export function imageTar(): Buffer {
  const programs = PROGRAMS.map((name) => findProgram(name) ?? name);
  const libraries = execFileSync("ldd", programs, { encoding: "utf8" }).match(/\/\S+(?= \(0x)/g) ?? [];
  const members = [...new Set([...programs, ...libraries])].map((path) => path.slice(1));
  return execFileSync("tar", ["--create", "--dereference", "--directory=/", ...members], { maxBuffer: 2 ** 28 });
}
