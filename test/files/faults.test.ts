import { randomBytes } from "node:crypto";
import { test } from "vitest";
import { sleep } from "../../protocol/async.ts";
import { describeBothUsers, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { DONE, MiB, sha256, useRunner } from "./files.ts";

const stack = useStack();
const probe = probeOf(stack);
// The tests of one user share a link, so they take turns.
const inTurn = { concurrent: false };

describeBothUsers((user) => {
  const site = useRunner(stack, user);

  /** Leaves a write of 8 MiB open, with a part of it in the sandbox. */
  async function halfWritten(box, bytes, query = {}) {
    const put = box.beginPut("f", query, { "content-length": 8 * MiB });
    await put.send(bytes.subarray(0, 4 * MiB));
    await sleep(500);
    return put;
  }

  /** Reads a large download's first bytes, breaks something, and reads on. */
  async function downloadAcross(box, fault) {
    const parts = [];
    for await (const part of (await box.download("f")).body) if (parts.push(part) === 1) await fault();
    return Buffer.concat(parts);
  }

  test.for(["its client", "the link"])(
    "an upload cut by %s leaves the old file and no other",
    inTurn,
    async (by, { expect }) => {
      const [box, bytes] = [await site.create({ limits: { diskMb: 16 } }), randomBytes(8 * MiB)];
      await box.put("f", "old");
      const put = await halfWritten(box, bytes);
      expect(await box.sh("ls -A; cat f")).toBe("f\nold");
      if (by === "the link") {
        site.proxy.cut();
        put.body.end(bytes.subarray(4 * MiB));
      } else put.body.destroy();
      expect(await put.status).toBe(by === "the link" ? 503 : "cut");
      // This fits only once the room that the cut upload took is free.
      await expect.poll(() => box.put("other", Buffer.alloc(13 * MiB))).toEqual(DONE);
      expect(await box.sh("rm other; ls -A; cat f")).toBe("f\nold");
    },
  );

  test.for([{ "content-length": 100 }, {}])(
    "a small body that is cut (%j) is not taken for the whole",
    inTurn,
    async (headers, { expect }) => {
      const box = await site.create();
      const put = box.beginPut("f", {}, headers);
      await put.send("half");
      await sleep(200);
      put.body.destroy();
      await sleep(300);
      expect(await box.sh("ls -A")).toBe("");
    },
  );

  test(
    "an upload goes on from what arrived of a cut part, also after the daemon's restart",
    inTurn,
    async ({ expect }) => {
      const [box, bytes] = [await site.create(), randomBytes(8 * MiB)];
      const upload = { upload: "upload_1", commit: true };
      (await halfWritten(box, bytes, upload)).body.destroy();
      await site.runner.kill();
      await site.runner.start();
      const { offset } = (await box.put("f", "", { ...upload, offset: bytes.length })).body.error;
      expect(offset).toBeGreaterThan(0);
      expect(await box.put("f", bytes.subarray(offset), { ...upload, offset })).toEqual(DONE);
      expect(await box.sh("sha256sum <f")).toContain(sha256(bytes));
    },
  );

  test.for([
    ["a cut link", () => site.proxy.cut()],
    ["a reset hub", () => probe.resetHub(site.runner.id)],
  ])("a download goes on across %s, but is cut if the file has changed", inTurn, async ([, fault], { expect }) => {
    const box = await site.create();
    const sum = await box.sh("head -c 40M /dev/urandom | tee f | sha256sum");
    expect(sum).toContain(sha256(await downloadAcross(box, fault)));
    await expect(downloadAcross(box, () => box.sh("echo more >>f").then(fault))).rejects.toThrow("terminated");
  });

  test("a download is cut if its file shrinks, and so is a tar if the link is", inTurn, async ({ expect }) => {
    const box = await site.create();
    await box.sh("truncate -s 200M f");
    const tar = await site.api.raw("GET", box.at("/archive", {}));
    site.proxy.cut();
    await expect(tar.bytes()).rejects.toThrow("terminated");
    await expect(downloadAcross(box, () => box.sh(": >f"))).rejects.toThrow("terminated");
  });

  test("a write, a move and a remove whose answers are lost each happen once", inTurn, async ({ expect }) => {
    const box = await site.create();
    await box.sh("touch from gone; (until test -e f; do sleep 0.01; done; echo later >f) &");
    site.proxy.lag(1000);
    const answers = Promise.all([box.put("f", "first"), box.move("from", "to"), box.remove("gone")]);
    // By then the calls have arrived, and their answers have not.
    await sleep(1800);
    site.proxy.lag(0);
    site.proxy.cut();
    expect(await answers).toEqual([DONE, DONE, DONE]);
    expect(await box.sh("ls; cat f")).toBe("f\nto\nlater\n");
  });

  test("a watch says after a cut link that it may have missed changes, and goes on", inTurn, async ({ expect }) => {
    const box = await site.create();
    const { changes } = await box.watch();
    site.proxy.cut();
    await expect.poll(() => changes).toEqual(["overflow /workspace"]);
    await box.put("f", "x");
    await expect.poll(() => changes.at(-1)).toBe("created /workspace/f");
  });
});
