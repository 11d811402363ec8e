import { statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { cliFor } from "./cli.ts";
import { startEdge } from "./edge.ts";
import { useStack } from "./fixture.ts";
import { AWKWARD_TREE, DESCRIBE, folderWith, sh } from "./folders.ts";

const the = useStack();
const { start, sandplane } = cliFor(the);

afterEach(async () => {
  expect(await the.plane.sandboxes.list().all(), "run leaves no sandbox behind").toEqual([]);
});

/** Runs `theirs` in the sandbox, and `ours` here while that is still going on. */
async function runBeside(here, theirs, ours) {
  const cli = start(["run", "-i", "--workdir", here, "-c", `set -e; ${theirs}; echo ready; cat`]);
  await cli.printed("ready");
  sh(here, `umask 022; ${ours}`);
  cli.child.stdin.end();
  return cli.done;
}

test("the folder ends up as if the command had run here, even though it failed", async () => {
  const tree = `${AWKWARD_TREE}; rm twin random; seq 400000 > large; mkdir -p gone/sub to-file; touch gone/sub/f to-file/f`;
  const changes = `echo more >> shared; chmod 700 run.sh; chmod 755 empty; rm -r gone nothing to-file secret relative
    echo file > to-file; mkdir -p secret relative new/empty; echo in > secret/in; ln -sfn elsewhere absolute
    sed -i s/^1$/9/ large; ln deep/er/file a-twin; ln deep/er/file z-twin; echo x > new/x; chmod 555 new`;
  const here = folderWith(tree);
  const untouched = statSync(join(here, "deep/er/file"));
  const result = await sandplane(["run", "--workdir", here, "-c", `${changes}; exit 3`]);
  expect(result).toMatchObject({ code: 3, stderr: "" });
  expect(sh(here, DESCRIBE)).toBe(sh(folderWith(`${tree}; ${changes}`), DESCRIBE));
  expect(statSync(join(here, "deep/er/file"))).toMatchObject({ ino: untouched.ino, ctimeMs: untouched.ctimeMs });
});

test("what changed here meanwhile is never overwritten or deleted", async () => {
  const names = "both ours theirs agreed we-deleted they-deleted dir/old both.sandbox";
  const here = folderWith(`mkdir dir; for name in ${names}; do echo start > $name; done; touch -d @1000 both`);
  const { code, stderr } = await runBeside(
    here,
    "for name in both theirs we-deleted new; do echo sandb > $name; done; echo same > agreed; rm -r they-deleted dir",
    `for name in both ours they-deleted new dir/added; do echo local > $name; done; echo same > agreed; rm we-deleted
      touch -d @1000 both; touch theirs`,
  );
  expect(sh(here, "grep -r . | LC_ALL=C sort").trim().split("\n")).toEqual([
    "agreed:same",
    "both.sandbox-2:sandb",
    "both.sandbox:start",
    "both:local",
    "dir/added:local",
    "new.sandbox:sandb",
    "new:local",
    "ours:local",
    "theirs:sandb",
    "they-deleted:local",
    "we-deleted.sandbox:sandb",
  ]);
  expect([code, stderr.match(/conflict/g).length]).toEqual([0, 5]);
  expect(stderr).toContain(`${here}/both changed here meanwhile, so the sandbox's version is ${here}/both.sandbox-2`);
});

test("nothing is written or deleted through a folder that has become a symlink here", async () => {
  const top = folderWith("mkdir -p work/dir; echo start | tee work/dir/edited > work/dir/deleted");
  const theirs = "echo sandbox > dir/edited; rm dir/deleted";
  const { stderr } = await runBeside(join(top, "work"), theirs, "mv dir ../outside; ln -s ../outside dir");
  expect(sh(top, "grep -r . | sort")).toBe(
    "outside/deleted:start\noutside/edited:start\nwork/dir.sandbox/edited:sandbox\n",
  );
  expect(stderr).toMatch(/conflict.*dir\.sandbox/);
});

test("changes come back after a timeout, and after a Ctrl-C that the command ignores", async () => {
  const here = folderWith();
  const timed = await sandplane(["run", "--workdir", here, "--timeout", "1s", "-c", "echo 1 > timed; sleep 1000"]);
  const cli = start(["run", "--workdir", here, "-c", "trap '' INT; echo 2 > ignored; echo ready; sleep 1000"]);
  await cli.printed("ready");
  cli.child.kill("SIGINT");
  await new Promise((resolve) => setTimeout(resolve, 1000));
  cli.child.kill("SIGINT");
  expect([timed.code, (await cli.done).code, sh(here, "cat timed ignored")]).toEqual([124, 130, "1\n2\n"]);
});

test("if the changes cannot come back, nothing here changes, and the sandbox is kept and named", async () => {
  const [here, edge] = [folderWith("echo start > file"), await startEdge(the.stack.url)];
  edge.rules.push({ request: /^GET.*archive/, endAnswer: 512, times: Infinity });
  const args = ["run", "--workdir", here, "-c", "echo work > file"];
  const { code, stderr } = await sandplane(args, { env: { SANDPLANE_URL: edge.url } });
  await using sandbox = await the.plane.sandboxes.list().first();
  expect([code, sh(here, "ls -A; cat file")]).toEqual([125, "file\nstart\n"]);
  expect(stderr).toContain(`sandbox ${sandbox.id} is kept`);
  expect([sandbox.info.onTtl, await sandbox.files.readText("file")]).toEqual(["pause", "work\n"]);
});

test("commits come back, but not hooks or settings that git would act on here", async () => {
  const commit = "git -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m";
  const here = folderWith(`git init -q; ${commit} first`);
  const changes = `${commit} second; git branch config; git config core.fsmonitor 'touch ran'; echo 'touch ran' >.git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit; git init -q new; git -C new remote add origin elsewhere`;
  const { code, stderr } = await sandplane(["run", "--workdir", here, "-c", changes]);
  expect([code, stderr.match(/can make git run programs/g)?.length]).toEqual([0, 2]);
  expect(sh(here, `${commit} third; git status >/dev/null; ls; git log --format=%s config; git -C new remote`)).toBe(
    "new\nsecond\nfirst\norigin\n",
  );
  expect(sh(here, "ls .git/*.sandbox .git/hooks/*.sandbox")).toBe(
    ".git/config.sandbox\n.git/hooks/pre-commit.sandbox\n",
  );
});

test("a file that the command made unreadable is not taken for deleted", async () => {
  const here = folderWith("echo start > file");
  const { code, stderr } = await sandplane(["run", "--workdir", here, "-c", "chmod 0 file"]);
  await (await the.plane.sandboxes.list().first()).delete();
  expect([code, sh(here, "cat file")]).toEqual([125, "start\n"]);
  expect(stderr).toMatch(/file: permission denied/);
});

test("a folder that is missing, too large, or not the only source runs nothing", async () => {
  const here = folderWith("head -c 20000000 /dev/urandom > big");
  for (const [args, message] of [
    [["--workdir", join(here, "big")], /is not a folder/],
    [["--workdir", here, "--disk", "16m"], /disk/],
    [["--workdir", here, "--snapshot", "one"], /cannot be used with/],
  ]) {
    const result = await sandplane(["run", ...args, "--", "echo", "ran"]);
    expect(result).toMatchObject({ code: 125, stdout: "", stderr: expect.stringMatching(message) });
  }
  expect(sh(here, "ls -A")).toBe("big\n");
});

test("a FIFO with two names is left out, and the other changes come back", async () => {
  const here = folderWith("echo start > file");
  const { code, stderr } = await sandplane(["run", "--workdir", here, "-c", "echo work > file; mkfifo p; ln p q"]);
  expect([code, stderr.match(/left out/g)?.length, sh(here, "ls -A; cat file")]).toEqual([0, 2, "file\nwork\n"]);
});
