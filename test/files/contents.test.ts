import { randomBytes } from "node:crypto";
import { test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { atOnce, describeOneUser, refusal, tally, useStack } from "../support/fixture.ts";
import { DONE, MiB, sha256, useRunner } from "./files.ts";

const stack = useStack();

describeOneUser((user) => {
  const site = useRunner(stack, user);

  test.for([0, 20_000, 200_000, 40 * MiB])("%i random bytes are the same inside and back", async (size, { expect }) => {
    const [box, bytes] = [await site.create(), randomBytes(size)];
    expect(await box.put("in/new/folders", bytes)).toEqual(DONE);
    expect(await box.sh("sha256sum <in/new/folders; stat -c '%U %a' in/new in/new/folders")).toBe(
      `${sha256(bytes)}  -\nuser 755\nuser 644\n`,
    );
    const response = await box.download("/workspace/in/new/folders");
    expect(response.headers.get("content-length")).toBe(String(size));
    expect(sha256(await response.bytes())).toBe(sha256(bytes));
  });

  test("a body without a length is written whole", async ({ expect }) => {
    const box = await site.create();
    const put = box.beginPut("chunked");
    await put.send("one ");
    put.body.end("two");
    expect(await put.status).toBe(204);
    expect(await box.text("chunked")).toBe("one two");
  });

  test("a write keeps a file's mode unless it gives one, and respects a read-only file", async ({ expect }) => {
    const box = await site.create();
    await box.sh("echo old | tee script locked; chmod 750 script; chmod 444 locked");
    await box.put("script", "new");
    await box.put("private", "x", { mode: "600" });
    expect(await box.put("locked", "new")).toMatchObject(refusal(403, "forbidden"));
    expect(await box.sh("stat -c %a script private; cat locked")).toBe("750\n600\nold\n");
    expect(await box.put("locked", "new", { mode: "400" })).toEqual(DONE);
    expect(await box.sh("stat -c %a locked; ls -A")).toBe("400\nlocked\nprivate\nscript\n");
  });

  test("writes at once to one path leave one of them whole", async ({ expect }) => {
    const box = await site.create();
    const bodies = Array.from({ length: 12 }, (_, index) => String.fromCharCode(97 + index).repeat(100_000));
    expect(tally(await atOnce(bodies.length, (index) => box.put("raced", bodies[index])))).toEqual({ 204: 12 });
    expect(bodies).toContain(await box.text("raced"));
    expect(await box.sh("ls -A")).toBe("raced\n");
  });

  test("ranges and conditions follow HTTP, in small reads and in large ones", async ({ expect }) => {
    const [box, bytes] = [await site.create(), randomBytes(MiB)];
    await box.put("f", bytes);
    const etag = (await site.api.raw("HEAD", box.at("", { path: "f" }))).headers.get("etag");
    for (const [range, start, end] of [
      ["0-0", 0, 1],
      ["10-", 10, MiB],
      ["-5", MiB - 5, MiB],
      ["1000-99999999999999999999", 1000, MiB],
    ]) {
      const response = await box.download("f", { range: `bytes=${range}`, "if-match": etag });
      expect([response.status, response.headers.get("content-range")]).toEqual([
        206,
        `bytes ${start}-${end - 1}/${MiB}`,
      ]);
      expect(sha256(await response.bytes())).toBe(sha256(bytes.subarray(start, end)));
    }
    const past = await box.download("f", { range: `bytes=${MiB}-` });
    expect([past.status, past.headers.get("content-range")]).toEqual([416, `bytes */${MiB}`]);
    await box.sh("cp -p f was; printf x | dd of=f conv=notrunc; touch -r was f");
    expect(await box.read("f", { "if-match": etag })).toMatchObject(refusal(409, "conflict"));
    const whole = await box.download("f", { range: "bytes=5-", "if-range": etag });
    expect([whole.status, (await whole.bytes()).length]).toEqual([200, MiB]);
  });

  test("a file that keeps growing is read as far as it had come", async ({ expect }) => {
    const box = await site.create();
    await box.sh("yes | head -c 2000000 >log; while :; do echo y; sleep 0.005; done >>log &");
    const text = await box.text("log");
    expect(text.length).toBeGreaterThanOrEqual(2_000_000);
    expect(text.replaceAll("y\n", "")).toBe("");
  });

  test("parts can be repeated and overlap, and the file appears only with the commit", async ({ expect }) => {
    const box = await site.create();
    const part = (offset, text, more = {}) => box.put("f", text, { upload: "upload_1", offset, ...more });
    await box.put("f", "old");
    expect(await part(3, "def")).toMatchObject(refusal(409, "conflict", { offset: 0 }));
    expect([await part(0, "abc", { mode: "700" }), await part(0, "abc"), await part(2, "cdef")]).toEqual([
      DONE,
      DONE,
      DONE,
    ]);
    expect(await part(7, "h")).toMatchObject(refusal(409, "conflict", { offset: 6 }));
    expect(await part(0, "abc", { commit: true })).toMatchObject(refusal(409, "conflict", { offset: 6 }));
    expect(await box.sh("ls -A; cat f")).toBe("f\nold");
    expect(await part(6, "g", { commit: true })).toEqual(DONE);
    expect(await box.sh("stat -c %a f; cat f; echo later >f")).toBe("700\nabcdefg");
    expect(await part(6, "g", { commit: true })).toEqual(DONE);
    expect(await part(0, "another file", { commit: true })).toMatchObject(refusal(409, "conflict", { offset: 7 }));
    expect(await box.put("f", "x", { offset: 5 })).toMatchObject(refusal(400, "invalid", { field: "upload" }));
    expect(await box.text("f")).toBe("later\n");
  });

  test("unfinished uploads are bounded, and can be dropped", async ({ expect }) => {
    const box = await site.create();
    const begin = (index) => box.put("f", "x", { upload: `upload_${index}` });
    expect(tally(await atOnce(LIMITS.openUploads, begin))).toEqual({ 204: LIMITS.openUploads });
    expect(await begin(100)).toMatchObject(refusal(429, "rate_limited"));
    expect(await box.remove("f", { upload: "upload_0" })).toEqual(DONE);
    expect(await begin(100)).toEqual(DONE);
  });

  test("an unfinished upload keeps a sandbox from idling out", async ({ expect }) => {
    const [box, other] = [await site.create({ idleMs: 1000 }), await site.create({ idleMs: 1500 })];
    await box.put("f", "a", { upload: "upload_1" });
    await other.put("f", "a");
    await expect.poll(other.state).toBe("stopped");
    expect(await box.put("f", "b", { upload: "upload_1", offset: 1, commit: true })).toEqual(DONE);
    await expect.poll(box.state).toBe("stopped");
    expect(await box.text("f")).toBe("ab");
  });

  test("a large write starts a stopped sandbox and loses no byte to that", async ({ expect }) => {
    const [box, bytes] = [await site.create(), randomBytes(3 * MiB)];
    await box.to("stop");
    expect(await box.put("f", bytes)).toEqual(DONE);
    expect(await box.sh("sha256sum <f")).toContain(sha256(bytes));
  });

  test("five rounds of write, pause and resume keep every file, and a paused sandbox can be read", async ({
    expect,
  }) => {
    const box = await site.create();
    for (let round = 1; round <= 5; round++) {
      await box.put(`f${round}`, String(round));
      await box.to("pause");
      expect(await box.text(`f${round}`)).toBe(String(round));
      expect((await box.list()).body.items).toHaveLength(round);
      expect(await box.put("f1", "no")).toMatchObject(refusal(409, "sandbox_paused"));
      await box.to("resume");
      expect(await box.sh("cat f*")).toBe("12345".slice(0, round));
    }
  });

  test("a write past the disk limit is refused, leaves the old file, and frees its room", async ({ expect }) => {
    const box = await site.create({ limits: { diskMb: 16 } });
    await box.put("f", "old");
    expect(await box.put("f", Buffer.alloc(20 * MiB, 1))).toMatchObject(refusal(507, "disk_full"));
    expect(await box.sh("ls -A; cat f")).toBe("f\nold");
    expect(await box.put("f", Buffer.alloc(4 * MiB, 1))).toEqual(DONE);
    await box.exec("head -c 30M /dev/urandom >filler");
    expect(await box.remove("filler")).toEqual(DONE);
  });

  test("a folder goes out as a tar and into another sandbox", async ({ expect }) => {
    const [from, to] = [await site.create(), await site.create()];
    await from.sh("mkdir -p a/b; seq 200000 >a/b/numbers");
    const tar = await (await site.api.raw("GET", from.at("/archive", { path: "a" }))).bytes();
    await to.to("stop");
    expect(await site.api.send("PUT", to.at("/archive", { path: "copy" }), tar)).toEqual(DONE);
    expect(await to.sh("cksum <copy/b/numbers")).toBe(await from.sh("cksum <a/b/numbers"));
    expect(await site.api.send("GET", from.at("/archive", { path: "none" }))).toMatchObject(refusal(404, "not_found"));
  });
});
