import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { closedPaths, MountRules } from "../../runners/daemon/mounts.ts";
import { loadSettings } from "../../runners/daemon/settings.ts";

const top = mkdtempSync(join(tmpdir(), "sandplane-test-"));
const at = (path: string) => join(top, path);
afterAll(() => rmSync(top, { recursive: true }));
for (const path of ["granted/data", "granted/state/base/slots", "granted/engine", "read only", "other"])
  mkdirSync(at(path), { recursive: true });
writeFileSync(at("granted/file"), "");
execFileSync("mkfifo", [at("granted/fifo")]);
symlinkSync("../other", at("granted/out"));
symlinkSync("data", at("granted/in"));
symlinkSync("../read only", at("granted/sideways"));

const grants = `a:${at("granted")}/:RW, a:${at("read only")},b:${at("other")},everything:/:rw`;
const { roots } = loadSettings({}, { SANDPLANE__MOUNTS__ROOTS: grants }).mounts;
const rules = new MountRules(roots, closedPaths([at("granted/state/base"), `unix://${at("granted/engine/api.sock")}`]));
const check = (tenantId, path, mode = "ro") => rules.check(tenantId, [{ path, target: "/mnt/a", mode }])[0];

test("nothing is granted by default", () => {
  expect(loadSettings({}, {}).mounts.roots).toEqual([]);
});

test("a granted folder or file is named by where its links lead", () => {
  const { ino } = statSync(at("granted/data"), { bigint: true });
  expect(check("a", at("granted/in"), "rw")).toMatchObject({ path: at("granted/data"), isFolder: true, inode: ino });
  expect(check("a", at("granted/file"))).toMatchObject({ isFolder: false });
  expect(check("a", at("granted/sideways")).path).toBe(at("read only"));
});

test.for([
  ["another tenant's root", "other", "ro", "outside the roots"],
  ["a link that leads out", "granted/out", "ro", "outside the roots"],
  ["what is missing", "granted/missing", "ro", "outside the roots"],
  ["writing through a link to a read-only root", "granted/sideways", "rw", "outside the roots"],
  ["the runner's state", "granted/state/base/slots", "ro", "runner's own files"],
  ["a folder above the runner's state", "granted/state", "ro", "runner's own files"],
  ["a folder that holds the engine's socket", "granted/engine", "ro", "engine's socket"],
  ["a FIFO", "granted/fifo", "ro", "regular file"],
])("%s is refused", ([, path, mode, why]) => {
  expect(() => check("a", at(path), mode)).toThrow(why);
});

test.for(["/", "/etc", "/etc/passwd", "/usr/share", "/var", "/run", "/dev", "/sys"])(
  "%s is refused even where everything is granted",
  (path) => expect(() => check("everything", path)).toThrow("system folder"),
);

test("a root that a sandbox has replaced by a link grants nothing", () => {
  const nested = new MountRules([{ tenantId: "a", path: at("granted/out"), mode: "ro" }], []);
  expect(nested.linkedRoots).toEqual([at("granted/out")]);
  expect(() => nested.check("a", [{ path: at("granted/out"), target: "/mnt/a", mode: "ro" }])).toThrow("outside");
});
