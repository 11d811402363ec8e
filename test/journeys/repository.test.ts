import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { ALLOW_LOOPBACK, startGitServer } from "../sources/git-server.ts";
import { describeOneUser, useStack } from "../support/fixture.ts";

const stack = useStack();

const PROJECT = {
  Makefile: "greet: main.c words.h\n\t$(CC) -o $@ main.c\n",
  "main.c": '#include <stdio.h>\n#include "words.h"\nint main(void) { puts(WORDS); }\n',
  "words.h": '#define WORDS "original"\n',
};
const words = (text: string) => `#define WORDS "${text}"\n`;

describeOneUser((user) => {
  test("a repository is seeded, built, forked, changed apart, restored elsewhere and taken home", async ({
    expect,
    onTestFinished,
  }) => {
    const git = await startGitServer();
    onTestFinished(git.stop);
    const repository = git.addRepository("greet", PROJECT);
    const tenant = await stack.addTenant();
    const runnerAt = (site: string) =>
      stack.addRunner({ ...user, env: ALLOW_LOOPBACK, register: { tenantId: tenant.tenantId, labels: { site } } });
    const [, second] = [await runnerAt("first"), await runnerAt("second")];
    const plane = new Sandplane({ url: stack.url, token: tenant.token });
    const build = async (sandbox, text: string) => {
      await sandbox.files.write("words.h", words(text));
      expect(await sandbox.exec("make -sB && ./greet")).toMatchObject({ stdout: `${text}\n`, end: { exitCode: 0 } });
    };

    const source = await plane.sandboxes.create({
      runnerLabels: { site: "first" },
      seed: { git: { url: repository.url } },
    });
    await build(source, "edited");
    const fork = await source.fork();
    expect((await fork.exec("./greet")).stdout).toBe("edited\n");
    await Promise.all([build(source, "left"), build(fork, "right")]);
    await fork.exec("git -c user.name=Agent -c user.email=agent@localhost commit -qam 'Go right'");
    const snapshot = await fork.snapshot();
    await fork.delete();
    expect((await source.exec("./greet; git log --format=%H")).stdout).toBe(`left\n${repository.first}\n`);

    const restored = await plane.sandboxes.create({ runnerLabels: { site: "second" }, snapshot: snapshot.id });
    expect(restored.info.runnerId).toBe(second.id);
    const tar = await tenant.raw("GET", `/v1/sandboxes/${restored.id}/files/archive`);
    const cwd = join(stack.folder, restored.id);
    mkdirSync(cwd);
    execFileSync("tar", ["-x", "--no-same-owner"], { cwd, input: Buffer.from(await tar.arrayBuffer()) });
    const here = (command: string) => execFileSync("sh", ["-c", command], { cwd, encoding: "utf8" });
    expect(here("./greet; git fsck --no-progress; git log --format=%s")).toBe("right\nGo right\nChange files\n");
  });
});
