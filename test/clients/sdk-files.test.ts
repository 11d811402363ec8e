import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { PART_BYTES } from "../../client/sdk/upload.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { startEdge } from "./edge.ts";
import { bytesIn, useStack } from "./fixture.ts";
import { sha256, tarOf } from "./folders.ts";

const the = useStack();
const MiB = 2 ** 20;
const hashInside = async (sandbox, path) => (await sandbox.exec(["sha256sum", path])).stdout.slice(0, 64);

test("text, bytes, a Blob and both kinds of stream are written, and read whole or by range", async () => {
  const { files } = await the.sandbox();
  const text = "\ufeffhéllo\r\n";
  const blob = new Blob([text]);
  const kinds = [text, Buffer.from(text), blob, blob.stream(), Readable.from([Buffer.from(text)])];
  for (const [at, data] of kinds.entries()) {
    await files.write(`a b/${at}+&#?.txt`, data);
    expect(await files.readText(`/workspace/a b/${at}+&#?.txt`)).toBe(text);
  }
  await files.write("digits", "0123456789", { mode: 0o640 });
  expect(await files.readText("digits", { offset: 2, length: 3 })).toBe("234");
  expect(await files.readText("digits", { offset: 7, length: 99 })).toBe("789");
  expect(await files.stat("digits")).toMatchObject({ type: "file", size: 10, mode: 0o640 });
  await files.write("empty", "");
  expect(await bytesIn(files.readStream("empty"))).toHaveLength(0);
});

test("bad arguments and missing files fail with their codes", async () => {
  const { files } = await the.sandbox();
  await files.write("short", "abc");
  await expect(files.read("missing")).rejects.toMatchObject({ code: "not_found" });
  await expect(files.read("short", { offset: 9 })).rejects.toMatchObject({ code: "range_not_satisfiable" });
  await expect(files.read("short", { offset: -1 })).rejects.toMatchObject({ code: "invalid" });
  await expect(files.write("short", { an: "object" })).rejects.toMatchObject({ code: "invalid" });
  await expect(files.write("short", Readable.from(["text"]))).rejects.toMatchObject({ code: "invalid" });
  await expect(files.watch("missing")).rejects.toMatchObject({ code: "not_found" });
  expect(await files.readText("short")).toBe("abc");
});

test("folders are made, listed by page, moved and removed", async () => {
  const { files } = await the.sandbox();
  for (const name of "abc") await files.mkdir(`top/${name}`);
  await files.move("top/c", "top/d");
  await expect(files.move("top/a", "top/b", { overwrite: false })).rejects.toMatchObject({ code: "conflict" });
  expect((await files.list("top", { pageSize: 2 }).all()).map(({ name }) => name)).toEqual(["a", "b", "d"]);
  await expect(files.remove("top")).rejects.toMatchObject({ code: "conflict" });
  await files.remove("top", { recursive: true });
  await expect(files.remove("top")).rejects.toMatchObject({ code: "not_found" });
  expect(await files.list().all()).toEqual([]);
});

test("a cut upload goes on from what had arrived, and reports its progress", async () => {
  const edge = await startEdge(the.stack.url);
  const sandbox = await the.sandbox({}, new Sandplane({ url: edge.url, token: the.stack.token }));
  // No connection lasts for a whole part.
  edge.rules.push({ request: /^PUT/, cutRequest: PART_BYTES * 0.75, times: Infinity });
  const bytes = randomBytes(PART_BYTES + 5);
  const progress = [];
  await sandbox.files.write("big", bytes, { onProgress: (sent) => progress.push(sent) });
  expect(await hashInside(sandbox, "big")).toBe(sha256(bytes));
  expect(progress).toEqual([PART_BYTES, bytes.length]);
  expect(edge.cuts).toBeGreaterThan(0);
});

test("a lost answer to a commit or a removal is no failure", async () => {
  const { proxy, plane } = await the.proxied();
  const sandbox = await the.sandbox({}, plane);
  proxy.rules.push({ request: /commit=true/, times: 1 }, { request: /^DELETE.*files/, times: 1 });
  const bytes = randomBytes(2 * MiB);
  await sandbox.files.write("file", bytes);
  expect(await hashInside(sandbox, "file")).toBe(sha256(bytes));
  await sandbox.files.remove("file");
  expect(proxy.cuts).toBe(2);
});

test("a source that fails midway leaves the old file, and its parts take no room", async () => {
  const { files } = await the.sandbox({ limits: { diskMb: 64 } });
  await files.write("file", "old");
  const part = Buffer.alloc(LIMITS.uploadPartBytes + 1);
  async function* failing() {
    yield part;
    throw new Error("the source broke");
  }
  await expect(files.write("file", failing())).rejects.toThrow("the source broke");
  expect(await files.readText("file")).toBe("old");
  await files.write("file", part);
});

test("a cut download goes on by range, unless the file has changed", async () => {
  const { proxy, plane } = await the.proxied();
  const { files } = await the.sandbox({}, plane);
  const bytes = randomBytes(3 * MiB);
  await files.write("file", bytes);
  proxy.rules.push({ request: /^GET.*files/, after: 700_000, times: 3 });
  expect(sha256(await files.read("file", { offset: 5, length: 3e6 }))).toBe(sha256(bytes.subarray(5, 3e6 + 5)));
  expect(proxy.cuts).toBe(3);

  proxy.rules.push({ request: /^GET.*files/, after: 700_000, times: 1 });
  const reader = files.readStream("file").getReader();
  await reader.read();
  await files.write("file", randomBytes(3 * MiB));
  const rest = async () => (await reader.read()).done || rest();
  await expect(rest()).rejects.toMatchObject({ code: "conflict" });
});

test("a watch sees changes, and after a cut says that it may have missed some", async () => {
  const { proxy, plane } = await the.proxied();
  const sandbox = await the.sandbox({}, plane);
  const changes = await sandbox.files.watch(".", { recursive: true });
  await sandbox.files.mkdir("new");
  expect((await changes.next()).value).toEqual({ type: "created", path: "/workspace/new" });
  proxy.cutAll();
  expect((await changes.next()).value).toEqual({ type: "overflow", path: "/workspace" });
  await sandbox.exec("mkdir new/inner");
  expect((await changes.next()).value).toEqual({ type: "created", path: "/workspace/new/inner" });
  await changes.return();
});

test("a folder streams from one sandbox to another as a tar, and a cut one is an error", async () => {
  const edge = await startEdge(the.stack.url);
  const from = await the.sandbox({}, new Sandplane({ url: edge.url, token: the.stack.token }));
  const to = await the.sandbox();
  await from.files.writeArchive("in", gzipSync(tarOf([{ path: "a/b", text: "deep" }])));
  await to.files.writeArchive("out", from.files.readArchive("in"));
  expect(await to.files.readText("out/a/b")).toBe("deep");
  edge.rules.push({ request: /archive/, endAnswer: 1024, times: 1 });
  await expect(bytesIn(from.files.readArchive("in"))).rejects.toMatchObject({ code: "disconnected" });
});

test("a sandbox is seeded, paused, forked, stored and restored", async () => {
  const source = await the.sandbox({ seed: { tarball: { bytes: tarOf([{ path: "one", text: "1" }]) } } });
  await source.seed({ tarball: { bytes: tarOf([{ path: "top/two", text: "2" }]), stripComponents: 1 }, path: "more" });
  expect((await source.pause()).state).toBe("paused");
  await expect(source.files.write("one", "x")).rejects.toMatchObject({ code: "sandbox_paused" });
  expect(await source.files.readText("more/two")).toBe("2");
  expect((await source.resume()).state).toBe("running");

  const { proxy, plane } = await the.proxied();
  proxy.rules.push({ request: /fork/, times: 1 });
  const fork = await (await plane.sandboxes.get(source.id)).fork({ labels: { side: "b" } });
  expect(await the.plane.sandboxes.list({ label: "side" }).all(), "a repeated fork is one fork").toHaveLength(1);
  onTestFinished(async () => (await the.plane.sandboxes.get(fork.id)).delete());
  await fork.files.write("one", "forked");
  const snapshot = await fork.snapshot({ name: "note" });
  const restored = await the.sandbox({ snapshot: snapshot.id });
  expect([await source.files.readText("one"), await restored.files.readText("one")]).toEqual(["1", "forked"]);
  expect(await the.plane.snapshots.list().all()).toEqual([await the.plane.snapshots.get(snapshot.id)]);
  await the.plane.snapshots.delete(snapshot.id);
  expect(await the.plane.snapshots.list().all()).toEqual([]);
});

test("a tarball too large for a seed is refused before it is sent", async () => {
  const seed = { tarball: { bytes: new Uint8Array(6 * MiB) } };
  await expect(the.plane.sandboxes.create({ seed })).rejects.toThrow(/at most.*writeArchive/);
});

test("a tar that fails after its first bytes names the file", async () => {
  const sandbox = await the.sandbox();
  // Whichever name is packed last is the one that cannot be read.
  await sandbox.exec("truncate -s 4M a b");
  const last = String(Buffer.from(await bytesIn(sandbox.files.readArchive())).subarray(0, 1)) === "a" ? "b" : "a";
  await sandbox.exec(`chmod 0 ${last}`);
  const message = `/workspace/${last}: permission denied`;
  await expect(bytesIn(sandbox.files.readArchive())).rejects.toMatchObject({ code: "forbidden", message });
});

test("a folder's own ._ files are unpacked only when asked for", async () => {
  const { files } = await the.sandbox();
  await files.write("from/._note", Uint8Array.of(0, 5, 0x16, 7));
  await files.writeArchive("without", files.readArchive("from"));
  await files.writeArchive("with", files.readArchive("from"), { keepCompanions: true });
  expect(await files.list("without").all()).toEqual([]);
  expect(await files.list("with").all()).toMatchObject([{ name: "._note", size: 4 }]);
});

test("a move of a folder into itself says so", async () => {
  const { files } = await the.sandbox();
  await files.mkdir("a");
  await expect(files.move("a", "a/b")).rejects.toThrow("cannot be moved into itself");
});
