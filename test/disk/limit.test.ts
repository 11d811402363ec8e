import { constants } from "node:os";
import { expect as matchers } from "vitest";
import { inBothModes } from "../runner/modes.ts";
import { exited, outputOf, resultOf, untilFile } from "../runner/observe.ts";
import { keepWriting, usedMb, write } from "./host.ts";

const SMALL = { limits: { diskMb: 16 } };

inBothModes((inTurn, { ordinary }) => {
  const it = inTurn.concurrent;
  const STOPPED = ordinary
    ? { end: { reason: "signaled", signal: "SIGXFSZ" } }
    : { stderr: matchers.stringContaining("No space left on device") };

  it.for(["/workspace", "/home/user", "/tmp"])(
    "stops a writer that fills %s, and can then delete and write again",
    async (folder, { api, box: neighbour, expect }) => {
      const box = await api.create(SMALL);
      const bystander = await box.start(untilFile("go"));
      expect(await box.exec(`exec ${keepWriting(`${folder}/big`)}`)).toMatchObject(STOPPED);
      const used = await usedMb(box);
      expect(used).toBeGreaterThanOrEqual(16);
      expect(used).toBeLessThan(ordinary ? 150 : 18);
      await outputOf(neighbour, write("fine", 20));
      await outputOf(box, `sleep 0.3; rm ${folder}/big && ${write("again", 12)} && sleep 0.3 && touch go`);
      expect((await resultOf(api, bystander)).end).toEqual(exited(0));
      await box.delete();
    },
  );

  it("counts its three folders together", async ({ api, expect }) => {
    const box = await api.create({ limits: { diskMb: 256 } });
    await outputOf(box, "fallocate -l 120M ~/one && fallocate -l 120M /tmp/two");
    expect(await box.exec(`exec ${keepWriting("three")}`)).toMatchObject(STOPPED);
    await box.delete();
  });

  it("has room for many small files, but not for endless empty ones", async ({ api, expect }) => {
    const box = await api.create(SMALL);
    await outputOf(box, `perl -e 'for (1..3500) { open F, ">small-$_" or die $!; syswrite F, "x" or die $! }'`);
    const endless = `for (1..150000) { open F, ">empty-$_" or die $!; $_ % 40 or select undef, undef, undef, 0.02 }`;
    expect(await box.exec(`exec perl -e '${endless}'`, { timeoutMs: 80_000 })).toMatchObject(STOPPED);
    await outputOf(box, `find . -type f -delete && ${write("again", 8)}`);
    await box.delete();
  });

  it("counts hard links once, and holes not at all", async ({ api, expect }) => {
    const box = await api.create(SMALL);
    await outputOf(box, `${write("file", 6)}; for i in 1 2 3 4 5; do ln file link$i; done; truncate -s 1G sparse`);
    expect((await box.exec(keepWriting("more").replace("400", "14"))).end).toEqual(exited(0));
    await box.delete();
  });

  it.for([
    ["a deleted file that is still open", `exec 3>gone; rm gone; exec ${keepWriting("&=3")}`],
    ["a folder that cannot be read", `mkdir locked; exec 3>locked/file; chmod 0 locked .; exec ${keepWriting("&=3")}`],
    ["a name that is not UTF-8", `mkdir $'\\xff'; cd $'\\xff'; exec ${keepWriting("\\xfe")}`],
    [
      "a folder deeper than a path can name",
      `exec ${keepWriting("file").replace("open F", 'for (1..900) { mkdir "deep-folder"; chdir "deep-folder" } open F')}`,
    ],
  ])("counts %s", async ([, command], { api, expect }) => {
    const box = await api.create(SMALL);
    expect(await box.exec(command)).toMatchObject(STOPPED);
    await box.delete();
  });

  it("tells a program that ignores SIGXFSZ why, and spares its shell", async ({ api, expect }) => {
    const box = await api.create(SMALL);
    const stdin = `import time\nf = open("big", "wb")\nfor _ in range(400): f.write(bytes(2**19)); time.sleep(0.02)`;
    const { end, stderr } = await box.exec("python3 -; sleep 0.5; rm big", { stdin });
    expect(stderr).toMatch(ordinary ? /limits\.diskMb/ : /No space left on device/);
    expect(end).toEqual(exited(0));
    await box.delete();
  });

  it("stops a loop of writers that are each too short to catch", async ({ api, expect }) => {
    const box = await api.create(SMALL);
    const loop = `for i in $(seq 300); do ${write("part$i", 1)} || exit; sleep 0.03; done`;
    const { end, stderr } = await box.exec(loop);
    // Now and then the signal catches a writer itself, and the shell passes its status on.
    const caught = end.exitCode === 128 + constants.signals.SIGXFSZ;
    if (caught) expect(stderr).toContain("File size limit exceeded");
    else expect({ end, stderr }).toMatchObject(STOPPED);
    await box.delete();
  });

  inTurn(
    "keeps its files and its limit over a stop, a daemon's restart and a host's",
    async ({ api, runner, expect }) => {
      const box = await api.create(SMALL);
      const restarts = [
        () => api.ok("POST", `${box.path}/stop`),
        () => runner.kill().then(() => runner.start()),
        () => runner.destroy().then(() => runner.start()),
      ];
      for (const [round, restart] of restarts.entries()) {
        await outputOf(box, `echo ${round} | tee -a file ~/file /tmp/file`);
        await restart();
      }
      expect(await outputOf(box, "cat file ~/file /tmp/file")).toBe("0\n1\n2\n".repeat(3));
      expect(await box.exec(`exec ${keepWriting("big")}`)).toMatchObject(STOPPED);
      await api.ok("POST", `${box.path}/stop`);
      await outputOf(box, "sleep 0.3; rm big");
    },
  );
});
