import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { startCli } from "../clients/cli.ts";
import { useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";

const stack = useStack();
beforeAll(() => stack.addRunner());

const start = (url, flags, env = {}) =>
  startCli(["doctor", "--url", url, ...flags], { HOME: stack.folder, SANDPLANE_TOKEN: stack.adminToken, ...env });

async function doctor(url, env) {
  const { code, stdout } = await start(url, ["--json", "--idle", "10ms"], env).done;
  const { healthy, checks } = JSON.parse(stdout);
  expect(code).toBe(healthy ? 0 : 1);
  // A loaded machine may be slow.
  const troubled = checks.filter(
    ({ name, status }) => status !== "ok" && !(name === "latency" && status === "warning"),
  );
  for (const { status, fix } of troubled) if (status === "failed") expect(fix).toBeTruthy();
  return {
    healthy,
    checks,
    trouble: Object.fromEntries(troubled.map(({ name, status, detail }) => [name, `${status}: ${detail}`])),
  };
}

async function expectNothingLeft() {
  for (const kind of ["sandboxes", "snapshots", "secrets", "profiles"])
    expect(JSON.stringify(await stack.admin.ok("GET", `/v1/${kind}`))).not.toMatch(/doctor_|"sn\w{23}"/);
}

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Holds each answer to its end, takes small bodies only, and passes neither upgrades nor the Host header. */
const poorProxy = () =>
  serve(async (request, response) => {
    const { host, upgrade, connection, ...headers } = request.headers;
    const body = await buffer(request).catch(() => "");
    if (body.length > 2 ** 20) return response.writeHead(413).end("too large");
    const upstream = forward(stack.url + request.url, { method: request.method, headers }, async (answer) => {
      const whole = await buffer(answer).catch(() => "");
      response.writeHead(answer.statusCode, answer.headers).end(whole);
    });
    upstream.on("error", () => response.destroy()).end(body);
  });

test("a healthy deployment passes every check, and nothing is left in it", async () => {
  const { healthy, checks, trouble } = await doctor(stack.url);
  expect(trouble).toEqual({});
  expect(healthy).toBe(true);
  expect(checks.map(({ name }) => name)).toEqual(expect.arrayContaining(["d1", "r2", "streams", "previews", "wake"]));
  await expectNothingLeft();
});

test("a proxy that buffers, and a Worker without its key or bucket, fail only the checks that they break", async () => {
  const url = await poorProxy();
  const { trouble } = await probeOf(stack).withEnv({ SECRETS_KEY: "", SNAPSHOTS: {} }, () => doctor(url));
  expect(trouble).toEqual({
    "secrets-key": expect.stringMatching(/^failed.*SECRETS_KEY/),
    streams: expect.stringMatching(/^failed.*had not come/),
    websocket: expect.stringMatching(/^failed/),
    "body-size": expect.stringMatching(/^failed.*413/),
    r2: expect.stringMatching(/^failed/),
  });
  await expectNothingLeft();
});

test("a wrong token fails, and one that is set for another address is not sent", async () => {
  const [wrong, elsewhere] = await Promise.all([
    doctor(stack.url, { SANDPLANE_TOKEN: "sp_wrong" }),
    doctor(stack.url, { SANDPLANE_URL: "http://127.0.0.1:1" }),
  ]);
  expect(wrong.trouble).toMatchObject({
    token: expect.stringMatching(/^failed/),
    exec: expect.stringMatching(/^skipped/),
  });
  expect(elsewhere.trouble.token).toContain("no token for this address");
});

test("another kind of server is sent no token, and a failed handshake is blamed on TLS", async () => {
  const heard = [];
  const url = await serve(({ headers }, response) => response.end(`${heard.push(headers.authorization)}`));
  const [plain, secure] = await Promise.all([doctor(url), doctor(url.replace("http", "https"))]);
  expect(plain.trouble.reachable).toContain("not as a Sandplane API does");
  expect(heard).toEqual([undefined]);
  expect(secure.checks[0]).toMatchObject({ status: "failed", fix: expect.stringContaining("certificate") });
});

test("an interrupt still cleans up", async () => {
  const { child, printed, done } = start(stack.url, []);
  await printed("a sandbox ran a command");
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  await expectNothingLeft();
});
