import { randomBytes } from "node:crypto";
import { expect, test, vi } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { bytesIn, collect, EXITED_0, seq, useStack } from "./fixture.ts";

const the = useStack();

async function proxiedSandbox(options) {
  const { proxy, plane } = await the.proxied(options);
  return { proxy, sandbox: await the.sandbox({}, plane) };
}

function through(fetch, options = {}) {
  return new Sandplane({ url: the.stack.url, token: the.stack.token, fetch, ...options });
}

test("a create whose answer is lost makes one sandbox", async () => {
  const { proxy, plane } = await the.proxied();
  proxy.rules.push({ request: /^POST/, times: 2 });
  const sandbox = await plane.sandboxes.create({ labels: { retried: "yes" } });
  expect(proxy.cuts).toBe(2);
  expect((await plane.sandboxes.list({ label: "retried" }).all()).map(({ id }) => id)).toEqual([sandbox.id]);
  await sandbox.delete();
});

test("an exec whose answer is lost, or cut half-way, runs once", async () => {
  const { proxy, sandbox } = await proxiedSandbox();
  proxy.rules.push({ request: /execs$/, times: 1 }, { request: /execs$/, after: 1000, times: 1 });
  const exec = await sandbox.exec("echo ran >> log; cat log; head -c 9000 /dev/urandom | base64 >&2");
  expect(proxy.cuts).toBe(2);
  expect(exec).toMatchObject({ stdout: "ran\n", end: EXITED_0 });
});

test("a waited exec that outlasts the time-out of fetch is asked for again, however long it runs", async () => {
  let timeouts = 0;
  const now = vi.spyOn(Date, "now");
  const plane = through(async (url, init) => {
    const response = await fetch(url, init);
    if (!url.endsWith("/execs") || timeouts === 3) return response;
    timeouts++;
    await response.arrayBuffer();
    now.mockReturnValue(Date.now() + 300_000);
    throw new TypeError("fetch failed", { cause: new Error("Headers Timeout Error") });
  });
  const exec = await (await the.sandbox({}, plane)).exec("echo ran >> log; cat log").finally(() => now.mockRestore());
  expect([timeouts, exec.stdout]).toEqual([3, "ran\n"]);
});

test("events resume across cuts with no gap or repeat", async () => {
  const { proxy, sandbox } = await proxiedSandbox();
  for (const after of [0, 300, 500_000, 700_001, 900_002]) proxy.rules.push({ request: /events/, after, times: 1 });
  const { stdout, stderr, end } = await collect(await sandbox.start("seq 300000 & seq 200000 >&2; wait"));
  expect(proxy.cuts).toBe(5);
  expect([stdout.equals(seq(300_000)), stderr.equals(seq(200_000)), end]).toEqual([true, true, EXITED_0]);
});

test("a raw stream resumes across cuts with no gap or repeat", async () => {
  const { proxy, sandbox } = await proxiedSandbox();
  proxy.rules.push({ request: /stdout/, after: 200_001, times: 5 });
  const exec = await sandbox.start("seq 300000");
  expect((await bytesIn(exec.stdout())).equals(seq(300_000))).toBe(true);
  expect(proxy.cuts).toBe(5);
});

test("a cut that looks like the end of the body is not the end of the output", async () => {
  const plane = through(async (url, init) => {
    const response = await fetch(url, init);
    if (!/\/(stdout|events)\?/.test(url)) return response;
    return new Response((await bytesIn(response.body)).subarray(0, 400_000));
  });
  const exec = await (await the.sandbox({}, plane)).start("seq 200000");
  await exec.wait();
  for (const follow of [true, false]) expect((await bytesIn(exec.stdout({ follow }))).equals(seq(200_000))).toBe(true);
  expect((await collect(exec)).stdout.equals(seq(200_000))).toBe(true);
});

test("stdin whose answers are lost arrives once", async () => {
  const { proxy, sandbox } = await proxiedSandbox();
  const bytes = randomBytes(1_500_000);
  const exec = await sandbox.start("cat; sleep 1000", { stdin: "head", openStdin: true });
  proxy.rules.push({ request: /stdin.*close=false/, times: 2 }, { request: /stdin.*close=true/, times: 1 });
  await exec.write(bytes);
  await exec.closeStdin();
  expect(proxy.cuts).toBe(3);
  await expect.poll(async () => (await exec.get()).stdoutBytes).toBe(bytes.length + 4);
  await exec.kill();
  expect((await bytesIn(exec.stdout({ offset: 4 }))).equals(bytes)).toBe(true);
});

test("what could take effect twice is not sent again", async () => {
  const { proxy, plane } = await the.proxied();
  const sandbox = await the.sandbox({}, plane);
  const { id } = await sandbox.start("cat", { openStdin: true });
  const exec = sandbox.execs.handle(id);
  const unsafe = /stdin|kill|tokens/;
  proxy.rules.push({ request: unsafe, times: Infinity });
  for (const call of [() => exec.write("x"), () => exec.kill("SIGCONT"), () => plane.tokens.create({ name: "t" })]) {
    await expect(call()).rejects.toMatchObject({ code: "disconnected" });
  }
  expect(proxy.count(unsafe)).toBe(3);
});

test("a lack of runners is not retried", async () => {
  const { proxy, plane } = await the.proxied();
  await expect(plane.sandboxes.create({ runnerLabels: { gpu: "yes" } })).rejects.toMatchObject({ code: "no_runner" });
  expect(proxy.requests).toHaveLength(1);
});

test("a gateway's own error is retried, and another server's answer is named as such", async () => {
  const statuses = [502, 503];
  const gateway = through((url, init) =>
    statuses.length > 0 ? Promise.resolve(new Response("<html>", { status: statuses.pop() })) : fetch(url, init),
  );
  expect(await gateway.sandboxes.list().all()).toEqual([]);
  const stranger = through(async () => new Response("<html>"));
  await expect(stranger.sandboxes.list().all()).rejects.toThrow("answered HTTP 200, but not as a Sandplane API does");
});

test("retries end, and the error gives the id that tells what happened", async () => {
  const { proxy, sandbox } = await proxiedSandbox({ retryMs: 200 });
  proxy.rules.push({ request: /execs$|events/, times: Infinity });
  const error = await sandbox.exec("echo ran").catch((error) => error);
  expect(error.code).toBe("disconnected");
  const exec = sandbox.execs.handle(error.details.execId);
  expect((await exec.wait()).stdout).toBe("ran\n");
  await expect(collect(exec)).rejects.toMatchObject({ code: "disconnected" });
});
