import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { Unacknowledged } from "../../protocol/unacknowledged.ts";
import { fc } from "../protocol/property.ts";
import { exited, sha256, until } from "../runner/observe.ts";
import { probeOf } from "../support/probe.ts";
import { MiB, useLinks, watch } from "./support.ts";

const the = useLinks();

const FAULTS = {
  "a cut runner link": () => the.runnerLink.cut(),
  "a reset hub": () => probeOf(the.stack).resetHub(the.runner.id),
  "a restarted daemon": () => the.runner.kill().then(() => the.runner.start()),
  "a cut client link": () => the.clientLink.cut(),
};

test.each(Object.keys(FAULTS))("no byte is lost or repeated, either way, across %s", async (fault) => {
  const bytes = randomBytes(8 * MiB);
  const attachment = (await the.start("cat")).attach();
  const seen = watch(attachment);
  await attachment.write(bytes.subarray(0, 1));
  await attachment.flush();
  const connections = the.clientLink.connections();
  for (let at = 1; at < bytes.length; at += 3 * MiB) {
    await attachment.write(bytes.subarray(at, at + 3 * MiB));
    await FAULTS[fault]();
  }
  await attachment.closeStdin();
  expect([await seen.end, sha256(seen.bytes())]).toEqual([exited(0), sha256(bytes)]);
  expect(the.clientLink.connections() > connections, "the client reconnected").toBe(fault.includes("client"));
});

test("a connection that goes silent is replaced", async () => {
  const attachment = (await the.start("head -c 2")).attach();
  const seen = watch(attachment);
  await attachment.write("a");
  await attachment.flush();
  the.clientLink.blackHole();
  await attachment.write("b");
  expect([await seen.end, seen.text()]).toEqual([exited(0), "ab"]);
  the.clientLink.cut();
});

test("a process outlives its client, and the next one carries on from its offsets", async () => {
  const sandbox = await the.sandbox();
  const exec = await sandbox.start("while read n; do echo $((sum += n)); done", { openStdin: true });
  const first = exec.attach();
  await first.write("1\n");
  for await (const _ of first) break;
  await expect(first.write("9\n")).rejects.toMatchObject({ code: "conflict" });
  await exec.write("2\n");
  const second = sandbox.execs.handle(exec.id).attach({ from: { stdout: 2 } });
  const seen = watch(second);
  await second.write("4\n");
  await second.closeStdin();
  expect([await seen.end, seen.text()]).toEqual([exited(0), "3\n7\n"]);
});

test("resizes and keys keep their order past a socket's budget, even with retries off", async () => {
  const plane = new Sandplane({ url: the.api.url, token: the.api.token, retryMs: 0 });
  const sandbox = await plane.sandboxes.get((await the.sandbox()).id);
  const exec = await sandbox.start("read a; stty size; read b; stty size", { pty: true });
  const attachment = exec.attach();
  const seen = watch(attachment);
  await Promise.all(Array.from({ length: 600 }, (_, at) => attachment.resize({ cols: at + 1, rows: 5 })));
  await Promise.all([attachment.resize({ cols: 77, rows: 7 }), attachment.write("\n")]);
  await seen.printed("7 77");
  await exec.resize({ cols: 88, rows: 8 });
  await attachment.write("\n");
  expect([await seen.end, seen.text()]).toEqual([exited(0), "\r\n7 77\r\n\r\n8 88\r\n"]);
});

test("a signal passes input that the process does not read, and the write fails", async () => {
  const attachment = (await the.start("sleep 300")).attach();
  const write = attachment.write(new Uint8Array(3 * MiB)).catch((error) => error.code);
  await attachment.kill("SIGINT");
  expect([await watch(attachment).end, await write]).toEqual([{ reason: "signaled", signal: "SIGINT" }, "conflict"]);
});

test("a reader that stalls across cuts still gets every byte once", async () => {
  const bytes = randomBytes(5 * MiB);
  const attachment = (await the.start("cat")).attach();
  for (let at = 0; at < bytes.length; at += MiB) {
    await attachment.write(bytes.subarray(at, at + MiB));
    await attachment.flush();
    the.clientLink.cut();
  }
  await attachment.closeStdin();
  const seen = watch(attachment);
  expect([await seen.end, sha256(seen.bytes())]).toEqual([exited(0), sha256(bytes)]);
});

test("output that is gone is an error, or an event on request", async () => {
  const sandbox = await the.sandbox();
  const exec = sandbox.execs.handle((await sandbox.exec(`head -c ${66 * MiB} /dev/zero`)).id);
  await expect(watch(exec.attach()).end).rejects.toMatchObject({ code: "output_dropped" });
  const events = exec.attach({ skipDropped: true })[Symbol.asyncIterator]();
  expect((await events.next()).value).toEqual({ type: "dropped", stream: "stdout", offset: 0, length: 2 * MiB });
  expect((await events.next()).value).toMatchObject({ type: "stdout", offset: 2 * MiB });
  await events.return();
});

test("a refusal has its cause, a signal aborts, and a delete is an end", async () => {
  const sandbox = await the.sandbox();
  await expect(
    sandbox.execs
      .handle("nothing")
      .attach()
      .write(new Uint8Array(2 * MiB)),
  ).rejects.toMatchObject({
    code: "not_found",
  });
  const [exec, stop] = [await sandbox.start("echo up; cat", { openStdin: true }), new AbortController()];
  const [aborted, deleted] = [watch(exec.attach({ signal: stop.signal })), watch(exec.attach())];
  await until(() => aborted.text() && deleted.text());
  stop.abort(new Error("enough"));
  await expect(aborted.end).rejects.toThrow("enough");
  await sandbox.delete();
  expect(await deleted.end).toEqual({ reason: "killed" });
});

test("what is unacknowledged is exactly the stream's tail, and views of it never change", () => {
  const steps = fc.array(fc.tuple(fc.nat(6000), fc.nat(6000)), { maxLength: 20 });
  const stream = randomBytes(130_000);
  fc.assert(
    fc.property(fc.nat(1000), steps, (offset, sizes) => {
      const [held, views] = [new Unacknowledged(offset), []];
      let [start, end] = [offset, offset];
      for (const [added, taken] of sizes) {
        held.append(stream.subarray(end, end + added));
        held.acknowledge(start + taken);
        end += added;
        start = Math.min(end, start + taken);
        views.push([held.from(held.start), stream.subarray(start, end)]);
      }
      return views.every(([view, expected]) => expected.equals(view));
    }),
  );
});
