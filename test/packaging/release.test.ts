import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { PACKAGE } from "../support/runner.ts";

const RELEASED = "v1.9.0\nv1.10.2\nv2.0.0\nv3.0.0-rc.1\nnightly\n";

const tagsOf = (args: string[], input = RELEASED) =>
  spawnSync(join(PACKAGE, "scripts/release-tags.sh"), args, { input, encoding: "utf8" });

it.for([
  ["the newest release", "v2.1.0", "false", "2.1.0 2.1 latest"],
  ["the newest release, which is already listed", "v2.0.0", "false", "2.0.0 2.0 latest"],
  ["a release that is newer only as a number", "v10.0.0", "false", "10.0.0 10.0 latest"],
  ["a release that is marked as a pre-release", "v2.1.0", "true", "2.1.0"],
  ["a release candidate", "v2.1.0-rc.1", "true", "2.1.0-rc.1"],
  ["a release candidate that nobody marked", "v2.1.0-rc.1", "false", "2.1.0-rc.1"],
  ["a fix to an older version", "v1.9.1", "false", "1.9.1 1.9"],
  ["an old release that is published again", "v1.10.1", "false", "1.10.1"],
])("tags %s: %s, %s, %s", ([, tag, prerelease, tags]) => {
  expect(tagsOf([tag, prerelease])).toMatchObject({ status: 0, stdout: `${tags.replaceAll(" ", "\n")}\n` });
});

it("makes the first release the latest", () => {
  expect(tagsOf(["v0.1.0", "false"], "").stdout).toBe("0.1.0\n0.1\nlatest\n");
});

it.for(["", "latest", "1.2.3", "v1.2", "v01.2.3", "v1.2.3+build", "v1.2.3-", "v1.2.3\nlatest", "v1.2.3 latest"])(
  "refuses the tag %j",
  (tag) => {
    expect(tagsOf([tag, "false"])).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("v1.2.3") });
  },
);

it.for([[[]], [[""]], [["yes"]]])("gives no tag unless it is told whether this is a pre-release: %j", ([answer]) => {
  expect(tagsOf(["v9.0.0", ...answer])).toMatchObject({ status: 1, stdout: "" });
});
