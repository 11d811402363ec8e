import { createHash, randomBytes } from "node:crypto";
import { request } from "node:http";
import { gzipSync } from "node:zlib";
import type { Sandbox } from "e2b";
import { afterAll, beforeAll, describe, it } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { PROBED_WORKER } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { IS_ROOT } from "../support/runner.ts";
import { type E2bStack, e2bKey, SDKS, startE2b } from "./support.ts";

const MiB = 2 ** 20;
const HOME = "/home/user";
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const [{ sdk: current }] = SDKS;
const SLOWLY = { timeout: 20_000 };

let stack: E2bStack;
let shared: Sandbox;

beforeAll(async () => {
  stack = await startE2b({ main: PROBED_WORKER });
  shared = await current.Sandbox.create(stack.options);
});
afterAll(() => stack?.stop());

const sh = async (command, box = shared) => (await stack.api.handle(box.sandboxId).exec(command)).stdout;
const headersOf = (box) => ({ "x-access-token": box.envdAccessToken, "e2b-sandbox-id": box.sandboxId });
const answerOf = async (response) => ({ status: response.status, body: await response.json() });

function files(query, { headers = {}, ...init } = {}, box = shared) {
  return fetch(`${stack.url}/files?${new URLSearchParams(query)}`, {
    ...init,
    headers: { ...headersOf(box), ...headers },
  });
}

function post(query, body, headers = {}, box = shared) {
  const type = body instanceof FormData ? {} : { "content-type": "application/octet-stream" };
  return files(query, { method: "POST", body, headers: { ...type, ...headers } }, box).then(answerOf);
}

function rpc(name, message, box = shared) {
  const headers = { ...headersOf(box), "content-type": "application/json" };
  return fetch(`${stack.url}/filesystem.Filesystem/${name}`, {
    method: "POST",
    headers,
    body: JSON.stringify(message),
  }).then(answerOf);
}

function formOf(entries) {
  const form = new FormData();
  for (const [path, text] of entries) form.append("file", new Blob([text]), path);
  return form;
}

async function watching(box, path, options = {}) {
  const seen = { events: [], told: [], exits: [] };
  const onEvent = (event) => {
    seen.events.push(event);
    seen.told.push(`${event.type} ${event.name}`);
  };
  const handle = await box.files.watchDir(path, onEvent, { ...options, onExit: (error) => seen.exits.push(error) });
  return { ...seen, stop: () => handle.stop() };
}

describe.concurrent.each(SDKS)("E2B's files through the $version SDK", ({ version, sdk }) => {
  let box: Sandbox;
  const at = (name) => `${HOME}/${version}/${name}`;
  beforeAll(async () => {
    box = await sdk.Sandbox.connect(shared.sandboxId, stack.options);
  });

  it("writes and reads in every form, under the user's home", async ({ expect }) => {
    const info = await box.files.write(`${version}/forms/é 🦀.txt`, "héllo");
    expect(info).toEqual({ name: "é 🦀.txt", type: "file", path: at("forms/é 🦀.txt") });
    expect(await box.files.read(`~/${version}/none/../forms/é 🦀.txt`)).toBe("héllo");
    const bytes = randomBytes(3 * MiB);
    for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
      await box.files.write(at("forms/big"), new Blob([bytes]), options);
      expect(sha256(await box.files.read(at("forms/big"), { ...options, format: "bytes" }))).toBe(sha256(bytes));
      await box.files.write(at("forms/big"), "", options);
      expect(await box.files.read(at("forms/big"), options)).toBe("");
    }
    await box.files.write(at("forms/big"), new Blob([bytes]).stream());
    expect(sha256(await new Response(await box.files.read(at("forms/big"), { format: "stream" })).bytes())).toBe(
      sha256(bytes),
    );
    await expect(box.files.read(at("forms/none"))).rejects.toThrow(sdk.FileNotFoundError);
    await expect(box.files.read(at("forms"))).rejects.toThrow(sdk.InvalidArgumentError);
    await expect(box.files.write(at("forms"), "x")).rejects.toThrow(sdk.InvalidArgumentError);
  });

  it("writes several files at once, with metadata that the next write replaces", async ({ expect }) => {
    const entries = Array.from({ length: 12 }, (_, n) => ({
      path: `${version}/many/${n}/é`,
      data: `${n}`.repeat(n === 5 ? 2 * MiB : n),
    }));
    const metadata = { Author: "a b", empty: "" };
    const lowered = { author: "a b", empty: "" };
    const written = await box.files.write(entries, { metadata });
    expect(written).toEqual(
      entries.map(({ path }) => ({ name: "é", type: "file", path: `${HOME}/${path}`, metadata: lowered })),
    );
    for (const { path, data } of entries) expect(sha256(await box.files.read(path))).toBe(sha256(data));
    expect(await sh(`python3 -c 'import os; print(os.getxattr("${at("many/1/é")}", "user.e2b.author"))'`)).toBe(
      "b'a b'\n",
    );
    expect((await box.files.list(at("many/2")))[0].metadata).toEqual(lowered);
    expect((await box.files.rename(at("many/2/é"), `/tmp/${version}-moved`)).metadata).toEqual(lowered);
    await box.files.write(at("many/1/é"), "again");
    expect((await box.files.getInfo(at("many/1/é"))).metadata).toBeUndefined();
    await expect(box.files.write(at("many/x"), "", { metadata: { a: "x".repeat(4096) } })).rejects.toThrow(/4096/);
  });

  it("describes and lists entries, and follows no symlink downwards", async ({ expect }) => {
    await sh(
      `mkdir -p ${at("tree/a/b/c")}; cd ${at("tree")}; printf abc >a/f; touch -d @1000000000.5 a/f; ln -s a link; touch a.txt`,
    );
    expect(await box.files.getInfo(at("tree/a/f"))).toEqual({
      ...{ name: "f", type: "file", path: at("tree/a/f"), size: 3, mode: 0o644, permissions: "-rw-r--r--" },
      ...{ owner: "user", group: "user", modifiedTime: new Date(1_000_000_000_500) },
    });
    expect(await box.files.getInfo(at("tree/link"))).toMatchObject({
      type: "dir",
      mode: 0o755,
      permissions: "Lrwxrwxrwx",
      symlinkTarget: at("tree/a"),
    });
    const listed = async (path, depth) =>
      (await box.files.list(at(path), { depth })).map((entry) => entry.path.slice(at("tree/").length));
    expect(await listed("tree")).toEqual(["a", "a.txt", "link"]);
    expect(await listed("tree", 2)).toEqual(["a", "a/b", "a/f", "a.txt", "link"]);
    expect(await listed("tree/link", 9)).toEqual(["link/b", "link/b/c", "link/f"]);
    await expect(listed("tree/none")).rejects.toThrow(sdk.FileNotFoundError);
    await expect(listed("tree/a.txt")).rejects.toThrow(sdk.InvalidArgumentError);
    expect([await box.files.exists(at("tree/a")), await box.files.exists(at("tree/a.txt/x"))]).toEqual([true, false]);
  });

  it("makes, moves and removes", async ({ expect }) => {
    expect([await box.files.makeDir(at("made/a/b")), await box.files.makeDir(at("made/a/b"))]).toEqual([true, false]);
    await box.files.write(at("made/a/f"), "x");
    await expect(box.files.makeDir(at("made/a/f"))).rejects.toThrow(sdk.InvalidArgumentError);
    expect(await box.files.rename(at("made/a"), at("made/new/z"))).toMatchObject({
      name: "z",
      type: "dir",
      permissions: "drwxr-xr-x",
    });
    await expect(box.files.rename(at("made/a"), at("made/y"))).rejects.toThrow(sdk.FileNotFoundError);
    for (const _ of [1, 2]) await box.files.remove(at("made"));
    expect(await box.files.exists(at("made"))).toBe(false);
    await expect(box.files.remove("")).rejects.toThrow(sdk.InvalidArgumentError);
  });

  it.skipIf(!IS_ROOT)("acts as root, and reaches everywhere as the user (needs a root runner)", async ({ expect }) => {
    const { path } = await box.files.write(`${version}/own`, "root's", { user: "root" });
    expect(path).toBe(`/root/${version}/own`);
    expect(await box.files.getInfo(path)).toMatchObject({ owner: "root", group: "root" });
    await box.files.write(`/srv/${version}/f`, "x");
    expect(await sh(`stat -c %U /srv/${version} /srv/${version}/f`)).toBe("user\nuser\n");
    await box.files.remove(`/srv/${version}`, { user: "root" });
    await expect(box.files.read(path, { user: "nobody" })).rejects.toThrow(sdk.AuthenticationError);
    await expect(box.files.read("/proc/1/environ", { user: "root" })).rejects.toThrow(/proc|permission/);
  });

  it("tells each kind of change, with its entry", async ({ expect }) => {
    await box.files.makeDir(at("watched/inner"));
    const [flat, deep] = [
      await watching(box, at("watched")),
      await watching(box, at("watched"), { recursive: true, includeEntry: true }),
    ];
    await box.files.write(at("watched/inner/new/f"), "abc", { metadata: { k: "v" } });
    await expect.poll(() => deep.told, SLOWLY).toContain("write inner/new/f");
    expect(deep.events.find(({ type }) => type === "write").entry).toMatchObject({
      path: at("watched/inner/new/f"),
      size: 3,
      metadata: { k: "v" },
    });
    await box.files.write(at("watched/a"), "1");
    await sh(`cd ${at("watched")}; chmod 600 a`);
    await box.files.write(at("watched/a"), "2");
    await box.files.rename(at("watched/a"), at("watched/b"));
    await box.files.remove(at("watched/b"));
    await expect
      .poll(() => flat.told, SLOWLY)
      .toEqual(["create a", "write a", "chmod a", "write a", "rename a", "create b", "remove b"]);
    expect(flat.events.filter(({ entry }) => entry)).toEqual([]);
    await Promise.all([flat.stop(), deep.stop()]);
    await expect(watching(box, at("watched/none"))).rejects.toThrow(sdk.FileNotFoundError);
    await expect(watching(box, at("watched/inner/new/f"))).rejects.toThrow(sdk.InvalidArgumentError);
    const brief = await watching(box, at("watched"), { timeoutMs: 1500 });
    await expect.poll(() => brief.exits[0], SLOWLY).toBeInstanceOf(sdk.TimeoutError);
  });

  it("serves signed URLs for their own path, operation and time only", async ({ expect }) => {
    const path = `${version}/signed é+.txt`;
    const send = (url) => fetch(url, { method: "POST", body: formOf([[`${version}/named`, "signed"]]) }).then(answerOf);
    const upload = await box.uploadUrl(path, { useSignatureExpiration: 100 });
    expect((await send(upload)).body).toMatchObject([{ path: `${HOME}/${path}` }]);
    expect((await send(await box.uploadUrl())).body).toMatchObject([{ path: at("named") }]);
    const download = await box.downloadUrl(path);
    expect(await (await fetch(download)).text()).toBe("signed");
    const invalid = { status: 401, body: { code: 401, message: "invalid signature" } };
    expect(await send(download)).toEqual(invalid);
    for (const url of [upload, download.replace("signed", "other"), `${download}&username=root`])
      expect(await fetch(url).then(answerOf)).toEqual(invalid);
    expect(await fetch(await box.downloadUrl(path, { useSignatureExpiration: -10 })).then(answerOf)).toEqual({
      status: 401,
      body: { code: 401, message: "signature is already expired" },
    });
  });
});

describe.concurrent("E2B's files by plain HTTP", () => {
  it("serves ranges and gzip, and refuses bad requests by name", async ({ expect }) => {
    await post({ path: "range.txt" }, "0123456789");
    const part = await files({ path: "range.txt" }, { headers: { range: "bytes=2-4" } });
    expect([part.status, part.headers.get("content-range"), await part.text()]).toEqual([206, "bytes 2-4/10", "234"]);
    expect((await files({ path: "range.txt" }, { headers: { range: "bytes=10-" } }).then(answerOf)).body.code).toBe(
      416,
    );
    const packed = await files({ path: "range.txt" }, { headers: { "accept-encoding": "gzip" } });
    expect([packed.headers.get("content-encoding"), await packed.text()]).toEqual(["gzip", "0123456789"]);
    expect((await files({ path: "range.txt" }, { headers: { "accept-encoding": "br, identity;q=0" } })).status).toBe(
      406,
    );
    for (const [answer, message] of [
      [post({}, "x"), /path query parameter/],
      [post({ path: "~root/x" }, "x"), /user-specific/],
      [post({ path: "a\0b" }, "x"), /NUL/],
      [post({ path: "bad" }, "x", { "content-type": "text/plain" }), /content type/],
      [post({ path: "bad" }, "x", { "content-type": "multipart/form-data" }), /boundary/],
      [post({ path: "bad" }, "x", { "content-encoding": "br" }), /Content-Encoding/],
      [post({ path: "bad" }, gzipSync("text").subarray(0, -4), { "content-encoding": "gzip" }), /gzip/],
      [
        post(
          {},
          formOf([
            ["twice", "1"],
            ["~/twice", "2"],
          ]),
        ),
        /same path/,
      ],
    ])
      expect(await answer).toMatchObject({ status: 400, body: { code: 400, message: expect.stringMatching(message) } });
    expect((await files({ path: "bad" })).status).toBe(404);
    expect((await fetch(`${stack.url}/files?path=range.txt`)).status).toBe(401);
  });

  it("leaves the old file whole when an upload is cut", async ({ expect }) => {
    await post({ path: "kept" }, "old");
    const head = '--b\r\nContent-Disposition: form-data; name="file"; filename="kept"\r\n\r\n';
    const type = { "content-type": "multipart/form-data; boundary=b" };
    for (const size of [10, 2 * MiB]) expect((await post({}, head + "x".repeat(size), type)).status).toBe(400);
    const cut = request(`${stack.url}/files`, { method: "POST", headers: { ...headersOf(shared), ...type } }).on(
      "error",
      () => {},
    );
    await new Promise((resolve) => cut.write(head + "x".repeat(16 * MiB), resolve));
    cut.destroy();
    expect(await sh(`sleep 0.3; cat ${HOME}/kept`)).toBe("old");
  });

  it.skipIf(!IS_ROOT)(
    "has a native twin for root, where a user's own reach stays as it is (needs a root runner)",
    async ({ expect }) => {
      const at = (route, query) => `/v1/sandboxes/${shared.sandboxId}/files${route}?path=/srv/native${query}`;
      const status = async (method, query = "") => (await stack.api.raw(method, at("", query))).status;
      expect([await status("PUT"), await status("PUT", "&user=root&mode=600"), await status("GET")]).toEqual([
        403, 204, 403,
      ]);
      expect(await stack.api.ok("GET", at("/stat", ""))).toMatchObject({ owner: "root", group: "root", mode: 0o600 });
      expect([await status("GET", "&user=root"), await status("DELETE"), await status("DELETE", "&user=root")]).toEqual(
        [200, 403, 204],
      );
    },
  );

  it("lists a tree of several pages, each entry once", async ({ expect }) => {
    await sh("mkdir -p /tmp/wide/{a,b,c}/{x,y}; cd /tmp/wide; touch {a,b,c}/{x,y}/{100..449}");
    const { entries } = (await rpc("ListDir", { path: "/tmp/wide", depth: 3 })).body;
    expect(entries.map(({ path }) => path).join("\n")).toBe(
      (await sh("find /tmp/wide -mindepth 1 | LC_ALL=C sort")).trim(),
    );
  });

  it("holds a polled watcher's events until they are taken, within a bound", async ({ expect }) => {
    await rpc("MakeDir", { path: "polled" });
    const watcher = (await rpc("CreateWatcher", { path: "polled", recursive: true, includeEntry: true })).body;
    await post({ path: "polled/f" }, "abc");
    const events = [];
    const take = async () => events.push(...(await rpc("GetWatcherEvents", watcher)).body.events);
    await expect.poll(take, SLOWLY).toBe(2);
    expect(events).toMatchObject(
      ["CREATE", "WRITE"].map((type) => ({ name: "f", type: `EVENT_TYPE_${type}`, entry: { size: "3" } })),
    );
    expect(await take()).toBe(2);
    await sh(`cd ${HOME}/polled; d=$(printf '%0250d/' {1..12}); mkdir -p $d; cd $d; touch {1..400}; sleep 1`);
    await expect.poll(async () => (await rpc("GetWatcherEvents", watcher)).body.code, SLOWLY).toBe("data_loss");
    expect((await rpc("RemoveWatcher", watcher)).status).toBe(200);
    for (const name of ["GetWatcherEvents", "RemoveWatcher"])
      expect((await rpc(name, watcher)).body.code).toBe("not_found");
  });

  it("bounds watchers, wakes a paused sandbox that asks for it, and tells a killed one from a missing file", async ({
    expect,
  }) => {
    const box = await current.Sandbox.create({ ...stack.options, lifecycle: { onTimeout: "pause", autoResume: true } });
    for (const use of [() => box.files.write("f", "x"), () => box.files.read("f"), () => box.files.list("")]) {
      await box.pause();
      await use();
      expect((await box.getInfo()).state).toBe("running");
    }
    const [left, open] = [await watching(box, ""), await watching(box, "")];
    const add = async () => (await rpc("CreateWatcher", {}, box)).status;
    for (let count = 2; count < LIMITS.watches; count++) expect(await add()).toBe(200);
    expect(await add()).toBe(429);
    await left.stop();
    await expect.poll(() => box.files.write("f", "y").then(add), SLOWLY).toBe(200);
    await box.kill();
    await expect.poll(() => open.exits[0], SLOWLY).toBeInstanceOf(Error);
    await expect(box.files.exists("f")).rejects.toThrow(current.TimeoutError);
    expect((await files({ path: "f" }, {}, box)).status).toBe(502);
  });

  it.skipIf(!IS_ROOT)(
    "cannot replace a tool's program with root's rights (needs a root runner)",
    async ({ expect }) => {
      const profile = { allowRoot: true, readOnlyRoot: false, tools: { uname: { argv: ["uname"] } } };
      await stack.admin.ok("PUT", "/v1/profiles/rooted-tools", profile);
      const { id } = await stack.api.create({ profile: "rooted-tools" });
      const box = await current.Sandbox.connect(id, stack.options);
      const path = "/usr/local/bin/uname";
      expect((await post({ path: "own" }, "x", {}, box)).status).toBe(200);
      for (const body of ["x", Buffer.alloc(2 * MiB)])
        for (const username of ["user", "root"])
          expect((await post({ path, username }, body, {}, box)).status).toBe(403);
      await expect(box.files.rename("own", path)).rejects.toThrow(/permission/i);
      await expect(box.files.read("/etc/shadow", { user: "root" })).rejects.toThrow(/only its tools/);
      const move = { from: `${HOME}/own`, to: path, user: "root" };
      await expect(stack.api.ok("POST", `/v1/sandboxes/${id}/files/move`, move)).rejects.toThrow(/only its tools/);
      expect(await box.files.exists(path)).toBe(false);
    },
  );

  it("acts on the path and user that were signed, however the query spells or repeats them", async ({ expect }) => {
    await shared.files.write([
      { path: "signed", data: "signed" },
      { path: "unsigned", data: "unsigned" },
    ]);
    const twice = (url) => `${url.replace(/([?&])path=/, "$1%70ath=")}&path=${HOME}/unsigned&username=root`;
    const read = twice(`${await shared.downloadUrl(`${HOME}/signed`)}&%75sername=`);
    expect(await (await fetch(read)).text()).toBe("signed");
    const write = twice(`${await shared.uploadUrl("signed")}&%75sername=`);
    const { body } = await fetch(write, { method: "POST", body: formOf([["any", "new"]]) }).then(answerOf);
    expect(body).toMatchObject([{ path: `${HOME}/signed` }]);
  });

  it("keeps to the profile, the disk limit, the token and its tier", async ({ expect }) => {
    const mint = (fields) => stack.admin.ok("POST", "/v1/tokens", { name: "limited", ...fields });
    const connect = (id, { token }) => current.Sandbox.connect(id, { ...stack.options, apiKey: e2bKey(token) });
    const plain = await connect((await stack.api.create({ limits: { diskMb: 64 } })).id, stack);
    expect((await post({ path: "f", username: "root" }, "x", {}, plain)).status).toBe(403);
    expect((await post({ path: "/etc/f" }, "x", {}, plain)).status).toBe(403);
    expect(
      (await post({ path: "f" }, gzipSync(Buffer.alloc(100 * MiB)), { "content-encoding": "gzip" }, plain)).status,
    ).toBe(507);

    const token = await mint({ scopes: ["sandboxes", "read"] });
    const url = await (await connect(plain.sandboxId, token)).downloadUrl("/etc/passwd");
    expect((await fetch(url)).status).toBe(200);
    await stack.admin.ok("DELETE", `/v1/tokens/${token.id}`);
    await expect.poll(async () => (await fetch(url)).status, SLOWLY).toBe(401);

    const gated = await connect((await stack.api.create({ tier: "read_only" })).id, stack);
    const signed = await gated.uploadUrl();
    const send = (text) =>
      fetch(signed, {
        method: "POST",
        body: formOf([
          ["a", "1"],
          ["b", text],
        ]),
      }).then(answerOf);
    const [approval] = /ap\w{23}/.exec((await send("2")).body.message);
    await stack.admin.ok("POST", `/v1/approvals/${approval}`, { decision: "approve" });
    expect([(await send("3")).status, (await send("2")).status, (await send("2")).status]).toEqual([403, 200, 403]);
  });
});

it("a watch misses nothing across a reset hub", async ({ expect }) => {
  await shared.files.makeDir("reset");
  const { told, exits, stop } = await watching(shared, "reset");
  await stack.api
    .handle(shared.sandboxId)
    .exec(`cd ${HOME}/reset; for n in {1..60}; do mkdir $n; sleep 0.02; done`, { wait: false });
  await expect.poll(() => told.length, SLOWLY).toBeGreaterThan(0);
  await probeOf(stack).resetHub(stack.runner.id);
  await expect.poll(() => told, SLOWLY).toEqual(Array.from({ length: 60 }, (_, n) => `create ${n + 1}`));
  expect(exits).toEqual([]);
  await stop();
});

it("wrong signatures that keep coming are refused unsearched", async ({ expect }) => {
  const wrong = () =>
    fetch(`${stack.url}/files?path=f&signature=v1_${randomBytes(32).toString("hex").slice(0, 43)}`, {
      headers: { "cf-connecting-ip": "192.0.2.1" },
    }).then(answerOf);
  const statuses = async () => (await Promise.all(Array.from({ length: 300 }, wrong))).map(({ status }) => status);
  await expect.poll(statuses, SLOWLY).toContain(429);
  expect(await (await fetch(await shared.downloadUrl("range.txt"))).text()).toBe("0123456789");
});
