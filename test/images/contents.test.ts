import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeBothUsers } from "../support/fixture.ts";
import { needPrograms } from "../support/programs.ts";
import { buildImage, startRegistry, type TestRegistry } from "../support/registry.ts";
import { IS_ROOT } from "../support/runner.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { draftsIn, refusedImage, runIn, tryImage } from "./support.ts";

let registry: TestRegistry;
let outside: string;
const images = {};

const TWO_LAYERS = `mkdir -p more/opt; touch more/opt/.wh.old; seq 200000 >more/opt/new; tar -cf more.tar -C more opt
umoci raw add-layer --image oci:it more.tar`;

beforeAll(async () => {
  needPrograms({ zstd: "zstd" });
  registry = await startRegistry();
  outside = join(registry.folder, "outside");
  mkdirSync(outside, { mode: 0o777 });
  writeFileSync(join(outside, "passwd"), "of the host\n");
  const layered = await buildImage(registry.folder, { script: "mkdir opt; touch opt/old opt/kept" });
  execFileSync("sh", ["-ec", TWO_LAYERS], { cwd: join(layered.split(":")[1], "..") });
  const links = `ln -s ${outside} home; ln -s ../../../../../../../..${outside} run; ln -s ${outside} etc/sudoers.d
for name in hosts shadow resolv.conf; do ln -s ${outside}/passwd etc/$name; done; touch workspace
mkdir store; echo 'daemon:x:2:2::/:/bin/false' >store/passwd; ln -s /store/passwd etc/passwd; ln -s group etc/group
mkfifo pipe; ${IS_ROOT ? "mknod null c 1 3; mkdir locked; touch locked/file; chmod 0 locked/file locked;" : ""} chmod 700 .`;
  const pushes = {
    musl: registry.push("musl:1", { kind: "musl", env: { PATH: "/opt/bin:/bin", HOME: "/root", A: "b=c d", B: "1" } }),
    glibc: registry.push("glibc:1", { kind: "sudo", script: "mkdir workspace; touch workspace/own" }),
    links: registry.push("links:1", { script: links }),
    docker: registry.copy(layered, "docker:1", ["--format=v2s2"]),
    foreign: registry.push("foreign:1", { kind: "empty", architecture: "s390x" }),
    bomb: registry.push("bomb:1", { kind: "empty", script: "head -c 50000000 /dev/zero >zeros" }),
    zstd: buildImage(registry.folder, { script: "seq 900000 >lines" }).then((source) =>
      registry.copy(source, "zstd:1", ["--dest-compress-format=zstd", "--dest-compress"]),
    ),
  };
  for (const [name, pushed] of Object.entries(pushes)) images[name] = await pushed;
}, 120_000);
afterAll(() => registry?.stop());

describeBothUsers(({ ordinary }) => {
  let stack: Stack;
  beforeAll(async () => {
    stack = await startStack({ runner: { ordinary, env: { ...registry.runnerEnv, SANDPLANE__IMAGES__MAX_MB: "40" } } });
  });
  afterAll(() => stack?.stop());

  test("an image with musl and no bash runs, with its ENV under the sandbox's and the sandbox's HOME", async () => {
    const sandbox = await stack.api.create({ image: images.musl, env: { B: "2" } });
    const { stdout } = await sandbox.exec('hello; echo "$PATH|$HOME|$A|$B"; id; hostname');
    expect(stdout).toMatch(
      /^hello from musl\n\/opt\/bin:\/bin\|\/home\/user\|b=c d\|2\nuid=1000\(user\) gid=1000\(user\).*\nsandbox\n$/,
    );
  });

  test("uid 1000 is called user, the image's name for it still works, and its /workspace is hidden", async () => {
    const said = await runIn(stack.api, images.glibc, "id -un; id -gn; id -u node; ls -A /workspace; basename $BASH");
    expect(said).toBe("user\nuser\n1000\nbash\n");
  });

  test("an image's links lead nothing out of it, and its devices and pipes are dropped", async () => {
    const said = await runIn(
      stack.api,
      images.links,
      "touch ~/a /workspace/b; cut -d: -f1 /etc/passwd; find /pipe /null -type p -o -type c; true",
    );
    expect(said).toBe("root\nuser\ndaemon\n");
    expect(readdirSync(outside)).toEqual(["passwd"]);
    expect(readFileSync(join(outside, "passwd"), "utf8")).toBe("of the host\n");
  });

  test("Docker's format is read, and a later layer adds and removes files", async () => {
    expect(await runIn(stack.api, images.docker, "ls /opt; tail -1 /opt/new")).toBe("kept\nnew\n200000\n");
  });

  test("layers may be compressed with zstd", async () => {
    expect(await runIn(stack.api, images.zstd, "tail -1 /lines")).toBe("900000\n");
  });

  test("an image for another architecture is refused, naming both", async () => {
    const message = expect.stringMatching(/is for linux\/s390x, and the runner is linux\/(amd|arm)64/);
    expect(await tryImage(stack.api, images.foreign)).toMatchObject(refusedImage(message));
  });

  test("a small download that unpacks to more than images.maxMb is refused, and leaves nothing", async ({ expect }) => {
    const refused = refusedImage(expect.stringContaining("images.maxMb (40)"), "too_large");
    expect(await tryImage(stack.api, images.bomb)).toMatchObject(refused);
    await expect.poll(() => draftsIn(stack.runner), { timeout: 20_000 }).toEqual([]);
  });
});
