import { LIMITS } from "../../protocol/limits.ts";
import { inBothModes } from "../runner/modes.ts";
import { bytesOf, exited, onHost, outputOf, resultOf, statusOf, until, untilFile } from "../runner/observe.ts";

const MiB = 1024 * 1024;
const peakMiB = (pid) => Number.parseInt(statusOf(pid, "VmHWM"), 10) / 1024;

inBothModes((it) => {
  it("holds a writer back for a slow reader, in bounded memory", async ({ api, box, runner, expect }) => {
    const total = LIMITS.spoolBytes + 32 * MiB;
    const pids = [(await onHost(runner, box)).guest, runner.process.pid];
    const before = pids.map(peakMiB);
    const exec = await box.start(`echo; ${untilFile("go")}; head -c ${total - 1} /dev/zero`);
    const reader = await api.raw("GET", `${exec}/stdout?follow=true`);
    await outputOf(box, "touch go");
    let last = 0;
    await until(async () => {
      const [previous, { stdoutBytes }] = [last, await api.ok("GET", exec)];
      last = stdoutBytes;
      return last > LIMITS.spoolBytes / 2 && last === previous;
    });
    expect(last).toBeLessThan(total);

    let received = 0;
    for await (const bytes of reader.body) received += bytes.length;
    expect(received).toBe(total);
    expect((await resultOf(api, exec)).end).toEqual(exited(0));
    for (const [index, pid] of pids.entries()) expect(peakMiB(pid) - before[index]).toBeLessThan(total / MiB);
  });

  it("drops the oldest bytes when nobody reads, and says where the rest begins", async ({ api, box, expect }) => {
    const result = await box.exec(`printf start; head -c ${LIMITS.spoolBytes + MiB} /dev/zero; printf finish`);
    expect([result.stdout.slice(0, 5), result.stdout.slice(-6)]).toEqual(["start", "finish"]);
    const [exec, firstOffset] = [`${box.path}/execs/${result.id}`, result.stdoutBytes - LIMITS.spoolBytes];
    for (const route of ["stdout", `stdout?offset=${firstOffset - 1}`, "events"]) {
      expect(await api.send("GET", `${exec}/${route}`)).toMatchObject({
        status: 410,
        body: { error: { code: "output_dropped", firstOffset } },
      });
    }
    const oldest = await api.raw("GET", `${exec}/stdout?offset=${firstOffset}`);
    expect(oldest.status).toBe(200);
    await oldest.body.cancel();
    expect(String(await bytesOf(api, `${exec}/stdout?offset=${result.stdoutBytes - 6}`))).toBe("finish");
  });

  it("ends an exec whose background child never stops writing", async ({ box, expect }) => {
    const { end, stderr } = await box.exec("yes & echo done >&2");
    expect({ end, stderr }).toEqual({ end: exited(0), stderr: "done\n" });
    expect(await outputOf(box, "echo ok")).toBe("ok\n");
  });
});
