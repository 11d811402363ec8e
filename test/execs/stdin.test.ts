import { randomBytes } from "node:crypto";
import { readdirSync, readlinkSync } from "node:fs";
import { inOneMode } from "../runner/modes.ts";
import { exited, onHost, outputOf, resultOf, sha256, until, untilFile, untilPrinted } from "../runner/observe.ts";
import { IS_ROOT } from "../support/runner.ts";

const MiB = 1024 * 1024;
const OPEN = { openStdin: true };
const MORE_THAN_A_PIPE = "x".repeat(MiB);

const write = (api, exec, data, query = "") => api.send("POST", `${exec}/stdin?${query}`, Buffer.from(data));

function descriptorsOf(pid) {
  const targetOf = (fd) => {
    try {
      return `${fd} ${readlinkSync(`/proc/${pid}/fd/${fd}`)}`;
    } catch {
      return "closed since it was listed";
    }
  };
  // Spare cgroups stay open on purpose.
  return readdirSync(`/proc/${pid}/fd`)
    .map(targetOf)
    .filter((target) => !target.endsWith("/tasks"));
}

inOneMode(({ concurrent: it }) => {
  it("gives an exec without stdin an end of file, and refuses writes to it", async ({ api, box, expect }) => {
    const exec = await box.start("cat; echo eof; sleep 300");
    await untilPrinted(api, exec, "eof");
    expect((await write(api, exec, "x")).status).toBe(409);
  });

  it("passes large inline input exactly", async ({ box, expect }) => {
    const bytes = randomBytes(4 * MiB);
    const { stdout } = await box.exec("sha256sum", { stdin: bytes.toString("base64"), encoding: "base64" });
    expect(atob(stdout)).toBe(`${sha256(bytes)}  -\n`);
  });

  it("holds a conversation that begins with the inline input", async ({ api, box, expect }) => {
    const exec = await box.start("cat", { stdin: "one ", ...OPEN });
    await untilPrinted(api, exec, "one ");
    expect((await write(api, exec, "two ", "offset=4")).status).toBe(204);
    await untilPrinted(api, exec, "two ");
    await write(api, exec, "three", "close=true");
    expect(await resultOf(api, exec)).toMatchObject({ end: exited(0), stdout: "one two three" });
  });

  it("skips bytes that it already has, and refuses a gap", async ({ api, box, expect }) => {
    const exec = await box.start("cat", OPEN);
    await write(api, exec, "abc", "offset=0");
    await write(api, exec, "abc", "offset=0");
    await write(api, exec, "bcde", "offset=1");
    expect(await write(api, exec, "z", "offset=6")).toMatchObject({ status: 409, body: { error: { offset: 5 } } });
    await write(api, exec, "", "offset=5&close=true");
    expect((await resultOf(api, exec)).stdout).toBe("abcde");
  });

  it("accepts a repeat of the closing write, but nothing new", async ({ api, box, expect }) => {
    const exec = await box.start("cat; sleep 300", OPEN);
    expect((await write(api, exec, "abc", "offset=0&close=true")).status).toBe(204);
    expect((await write(api, exec, "abc", "offset=0&close=true")).status).toBe(204);
    expect((await write(api, exec, "d", "offset=3")).status).toBe(409);
  });

  it("passes large writes exactly to a process that starts reading late", async ({ api, box, expect }) => {
    const bytes = randomBytes(12 * MiB);
    const exec = await box.start("sleep 0.2; sha256sum", OPEN);
    await write(api, exec, bytes.subarray(0, 6 * MiB));
    await write(api, exec, bytes.subarray(6 * MiB), "close=true");
    expect((await resultOf(api, exec)).stdout).toBe(`${sha256(bytes)}  -\n`);
  });

  it("ends an exec that never reads its inline input", async ({ box, expect }) => {
    expect(await outputOf(box, "sleep 0.1; echo ok", { stdin: MORE_THAN_A_PIPE })).toBe("ok\n");
    expect(await outputOf(box, "head -c 3", { stdin: MORE_THAN_A_PIPE })).toBe("xxx");
  });

  it("fails a write that the process ends without reading", async ({ api, box, expect }) => {
    const exec = await box.start("head -c 1; sleep 300", OPEN);
    const blocked = write(api, exec, MORE_THAN_A_PIPE);
    await untilPrinted(api, exec, "x");
    await api.ok("POST", `${exec}/kill`, {});
    expect((await blocked).status).toBe(409);
  });

  it("fails the last write too if only a part of it was taken", async ({ api, box, expect }) => {
    const exec = await box.start(`exec 3<&0; sleep 300 <&3 & head -c 1; ${untilFile("go")}`, OPEN);
    // The pipe takes the first write whole, so the second is one frame that can never fit.
    await write(api, exec, "x".repeat(60_000));
    const blocked = write(api, exec, "y".repeat(30_000));
    await outputOf(box, "sleep 0.2; touch go");
    expect((await blocked).status).toBe(409);
  });

  it("fails a write to a process that has closed its stdin, and lets it run on", async ({ api, box, expect }) => {
    const exec = await box.start(`exec <&-; echo closed; ${untilFile("go")}`, OPEN);
    await untilPrinted(api, exec, "closed");
    expect((await write(api, exec, "x")).status).toBe(409);
    await outputOf(box, "touch go");
    expect((await resultOf(api, exec)).end).toEqual(exited(0));
    expect((await write(api, exec, "x")).status).toBe(409);
  });

  it("leaves the guest with the descriptors that it had", async ({ api, box, runner, expect, skip }) => {
    skip(!IS_ROOT, "only root can list a guest's descriptors");
    const { guest } = await onHost(runner, box);
    await outputOf(box, "cat", { stdin: MORE_THAN_A_PIPE });
    await until(() => !descriptorsOf(guest).some((target) => target.includes("pidfd")));
    const before = descriptorsOf(guest);
    // A descriptor that is closed twice would sooner or later be one of these execs'.
    const lane = async () => {
      for (let round = 0; round < 5; round++) {
        expect(await outputOf(box, "wc -c", { stdin: MORE_THAN_A_PIPE.slice(0, 200_000) })).toBe("200000\n");
        expect(await outputOf(box, "echo unread", { stdin: MORE_THAN_A_PIPE.slice(0, 200_000) })).toBe("unread\n");
        expect(await outputOf(box, "echo open", OPEN)).toBe("open\n");
        expect((await box.exec(undefined, { argv: ["missing"], stdin: "x" })).end.reason).toBe("spawn_failed");
        const exec = await box.start("cat", OPEN);
        await write(api, exec, "routed", "close=true");
        expect((await resultOf(api, exec)).stdout).toBe("routed");
      }
    };
    await Promise.all(Array.from({ length: 4 }, lane));
    // A background child holds its pipes for as long as it lives.
    await outputOf(box, "exec 3<&0; sleep 0.3 <&3 &", { stdin: MORE_THAN_A_PIPE });
    await expect.poll(() => descriptorsOf(guest)).toEqual(before);
  });
});
