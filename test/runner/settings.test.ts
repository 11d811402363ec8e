import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { loadSettings } from "../../runners/daemon/settings.ts";

const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
const path = join(folder, "runner.toml");
afterAll(() => rmSync(folder, { recursive: true }));

function load({ flags = {}, env = {}, file = "" }) {
  writeFileSync(path, file);
  return loadSettings(flags, env, path);
}

it("has defaults, and needs no file", () => {
  expect(loadSettings({}, {})).toMatchObject({ runner: { backend: "auto", cgroups: true }, log: { level: "info" } });
});

it("prefers a flag to a variable, and a variable to the file, key by key", () => {
  const { runner } = load({
    flags: { base: "flag", tokenFile: undefined },
    env: { SANDPLANE__RUNNER__BASE: "variable", SANDPLANE__RUNNER__TOKEN_FILE: "variable" },
    file: '[runner]\nbase = "file"\ntokenFile = "file"\ncgroups = false',
  });
  expect(runner).toMatchObject({ base: "flag", tokenFile: "variable", cgroups: false });
});

it("reads numbers and switches from variables, and ignores empty and foreign ones", () => {
  const env = { SANDPLANE__POOL__SIZE: "0\r", SANDPLANE__RUNNER__CGROUPS: "off", SANDPLANE__LOG__LEVEL: "", POOL: "x" };
  expect(load({ env })).toMatchObject({ pool: { size: 0 }, runner: { cgroups: false }, log: { level: "info" } });
});

it("reads a file with a byte order mark and CRLF", () => {
  expect(load({ file: "\ufeff[pool]\r\nsize = 7\r\n" }).pool.size).toBe(7);
});

it("ignores letter case in keys and in words, but not in paths", () => {
  const settings = load({
    env: { SANDPLANE__RUNNER__BACKEND: "BubbleWrap", SANDPLANE__RUNNER__CGROUPS: "FALSE" },
    file: '[Capacity]\nmemory_mb = 100\n[RUNNER]\nBase = "/Mixed/Case"',
  });
  expect(settings).toMatchObject({
    capacity: { memoryMb: 100 },
    runner: { backend: "bubblewrap", cgroups: false, base: "/Mixed/Case" },
  });
});

it.for([
  ["a bad flag", { flags: { url: "ftp://example.com" } }, "runner.url (from --url)"],
  ["an empty flag", { flags: { tokenFile: "" } }, "runner.tokenFile (from --token-file)"],
  ["a bad variable", { env: { SANDPLANE__POOL__SIZE: "many" } }, "pool.size (from SANDPLANE__POOL__SIZE)"],
  ["a bad value in the file", { file: "[pool]\nsize = -1" }, `pool.size (from ${path})`],
  ["an unknown variable", { env: { SANDPLANE__POOL__SIZ: "1" } }, "POOL.SIZ (from SANDPLANE__POOL__SIZ)"],
  ["a key outside any section", { file: "size = 1" }, `unknown setting size (from ${path})`],
  ["a key that is set twice", { file: "[pool]\nsize = 1\nSIZE = 2" }, `pool.size is set twice in ${path}`],
  ["a file that is not TOML", { file: "[pool" }, `settings file ${path}`],
  ["a file in UTF-16", { file: Buffer.from("\ufeff[pool]", "utf16le") }, `${path} as UTF-8`],
])("names the source of %s", ([, given, message]) => {
  expect(() => load(given)).toThrow(message);
});
