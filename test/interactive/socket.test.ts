import { expect, test } from "vitest";
import { exited, outputOf, resultOf, until } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { MiB, openSocket, useLinks } from "./support.ts";

const the = useLinks();
const boxOf = async () => the.api.handle((await the.sandbox()).id);
const start = async (command, options = { openStdin: true }) => (await boxOf()).start(command, options);
const tokenWith = (scopes) => the.stack.admin.ok("POST", "/v1/tokens", { name: "attach", scopes });

test("it carries stdin, both outputs from their offsets, and then the end", async () => {
  const client = await openSocket(the.api, await start("echo abc; echo defg >&2; cat; exit 3"), {
    query: "stdout=1&stderr=2",
  });
  client.type("in");
  await client.heard("ack", ({ stdin }) => stdin === 2);
  client.tell({ type: "eof" });
  expect([await client.closed, client.text(), client.text("stderr")]).toEqual([1000, "bc\nin", "fg\n"]);
  expect((await client.heard("end")).exec).toMatchObject({ end: exited(3), stdoutBytes: 6 });
});

test("a browser's token goes as a subprotocol, is not echoed, and is not taken from the URL", async () => {
  const [exec, { url, token }] = [await start("echo hi"), the.api];
  const encoded = Buffer.from(token).toString("base64url");
  const client = await openSocket({ url }, exec, { protocols: [`sandplane.token.${encoded}`, "sandplane.v1"] });
  await client.printed("hi");
  expect(client.socket.protocol).toBe("sandplane.v1");
  expect(client.response.rawHeaders.join()).not.toMatch(new RegExp(`${encoded}|${token}|deflate`));
  await expect(openSocket({ url }, exec, { protocols: [`sandplane.token.${encoded}`] })).rejects.toThrow("400");
  await expect(openSocket({ url }, exec, { protocols: ["sandplane.v1", "sandplane.token.!"] })).rejects.toThrow("401");
  await expect(openSocket({ url }, exec, { query: `token=${token}` })).rejects.toThrow("401");
});

test("an upgrade is refused without the exec scope, to another tenant, and for an unknown exec", async () => {
  const exec = await start("cat");
  await expect(openSocket({ url: the.api.url, ...(await tokenWith(["read"])) }, exec)).rejects.toThrow("403");
  await expect(openSocket(await the.stack.addTenant(), exec)).rejects.toThrow("404");
  await expect(openSocket(the.api, `${exec}0`)).rejects.toThrow("404");
  expect(await the.api.send("GET", `${exec}/attach`)).toMatchObject(refusal(400, "invalid", { field: "upgrade" }));
});

test("revoking the token closes a quiet socket, and leaves the process", async () => {
  const [exec, { id, token }] = [await start("cat"), await tokenWith(["exec"])];
  const client = await openSocket({ url: the.api.url, token }, exec);
  await the.stack.admin.ok("DELETE", `/v1/tokens/${id}`);
  expect([await client.closed, (await client.heard("error")).error.code]).toEqual([4001, "unauthorized"]);
  expect((await the.api.ok("GET", exec)).end).toBe(null);
});

test("a client that drops reaches the same process, and what it repeats happens once", async () => {
  const exec = await start(
    "trap 'echo signal' USR1; echo ready; while read l || [ $? -gt 1 ]; do echo $((++n)) $l; done",
  );
  const signal = { type: "signal", id: 1, signal: "SIGUSR1" };
  const first = await openSocket(the.api, exec, { query: "writer=me" });
  await first.printed("ready");
  first.tell(signal);
  first.type("one\ntw");
  await first.printed("1 one\n");
  first.socket.terminate();
  const second = await openSocket(the.api, exec, { query: `writer=me&stdin=2&stdout=${first.bytes().length}` });
  second.tell(signal);
  second.type("e\ntwo\n");
  second.tell({ type: "eof" });
  await second.closed;
  expect((first.text() + second.text()).split("\n").sort()).toEqual(["", "1 one", "2 two", "ready", "signal"]);
});

test("two clients and the stdin route write side by side", async () => {
  const exec = await start("cat");
  const [first, second] = [await openSocket(the.api, exec), await openSocket(the.api, exec)];
  first.type("a");
  await second.printed("a");
  second.type("b");
  await first.printed("ab");
  await the.api.ok("POST", `${exec}/stdin`, Buffer.from("c"));
  first.type("d");
  first.tell({ type: "eof" });
  expect((await resultOf(the.api, exec)).stdout).toBe("abcd");
});

test.each([
  ["an exec without stdin", {}, ""],
  ["an offset that leaves a gap", { openStdin: true }, "stdin=5"],
])("input for %s is refused, and the socket stays", async (_, options, query) => {
  const client = await openSocket(the.api, await start("sleep 300", options), { query });
  client.type("x");
  expect((await client.heard("stdin_closed")).error.code).toBe("conflict");
  client.tell({ type: "signal", id: 1, signal: "SIGTERM" });
  expect((await client.heard("end")).exec.end).toEqual({ reason: "signaled", signal: "SIGTERM" });
});

test.each([
  ["a pipe", { openStdin: true }],
  ["a terminal", { pty: true }],
])("output from %s stops at the window, and the process waits, until it is acknowledged", async (_, options) => {
  const box = await boxOf();
  const exec = await box.start(`read go; head -c ${60 * MiB} /dev/zero; touch done`, options);
  const client = await openSocket(the.api, exec);
  client.type("\n");
  await until(async () => (await the.api.ok("GET", exec)).stdoutBytes >= 48 * MiB);
  expect(await outputOf(box, "sleep 0.5; ls")).toBe("");
  let bytes = client.bytes().length;
  expect(bytes).toBeLessThanOrEqual(MiB);
  client.socket.on("message", (data, binary) => {
    if (binary) bytes += data.length - 1;
    client.tell({ type: "ack", bytes });
  });
  client.tell({ type: "ack", bytes });
  expect((await client.heard("end")).exec).toMatchObject({ end: exited(0), stdoutBytes: bytes });
});

test.each([
  ["stdin past the window", Array(3).fill(Buffer.alloc(MiB / 2)), "too_large"],
  ["text that is not JSON", ["ls"], "invalid"],
  ["an unknown message", ['{"type":"dance"}'], "invalid"],
  ["a long message", [" ".repeat(2000)], "too_large"],
  ["an ack of what was not sent", ['{"type":"ack","bytes":1}'], "invalid"],
  ["stdin after eof", ['{"type":"eof"}', Buffer.from("x")], "invalid"],
  ["a flood of requests", Array(400).fill('{"type":"resize","id":1,"cols":1,"rows":1}'), "rate_limited"],
])("%s closes the socket with the cause", async (_, messages, code) => {
  const client = await openSocket(the.api, await start("sleep 300"));
  for (const message of messages) client.socket.send(message);
  expect([await client.closed, (await client.heard("error")).error.code]).toEqual([4001, code]);
});

test("a socket asks for a new one before its budget of calls is spent", async () => {
  const client = await openSocket(the.api, await start("cat", { pty: true }));
  let id = 0;
  const resize = () => client.tell({ type: "resize", id: ++id, cols: id, rows: 1 });
  client.socket.on("message", resize);
  resize();
  expect(await client.closed).toBe(4000);
  expect(id).toBeLessThan(1000);
});
