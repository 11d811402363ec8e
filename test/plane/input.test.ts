import { beforeAll, expect, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import type { Api } from "../support/api.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { probeOf } from "../support/probe.ts";
import { tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();
let api: Api, sandbox: ReturnType<Api["handle"]>;
beforeAll(async () => {
  ({ api } = await tenantWithStandIn(stack));
  sandbox = await api.create();
});

function send(request, body, headers) {
  const [method, path] = request.replace("SANDBOX", sandbox.path).split(" ");
  return api.send(method, path, body, headers);
}

test.for([
  ["POST /v1/sandboxes", "ttl", { ttl: 5 }],
  ["POST /v1/sandboxes", "limits.gpus", { limits: { gpus: 1 } }],
  ["POST /v1/sandboxes", "limits.cpus", { limits: { cpus: -1 } }],
  ["POST /v1/sandboxes", "env.A=B", { env: { "A=B": "c" } }],
  ["POST /v1/sandboxes", "body", []],
  ["POST /v1/sandboxes", "body", null],
  ["PATCH SANDBOX", "name", { name: "other" }],
  ["POST SANDBOX/execs", "body", { command: "true", argv: ["true"] }],
  ["POST SANDBOX/execs", "id", { command: "true", id: "../up" }],
  ["POST SANDBOX/execs", "timeoutMs", { command: "true", timeoutMs: 120_001 }],
  ["POST SANDBOX/execs", "stdin", { command: "true", stdin: "*", encoding: "base64" }],
  ["POST SANDBOX/execs/one/kill", "signal", { signal: "SIGNOPE" }],
  ["POST /v1/tokens", "scopes.0", { name: "t", scopes: ["root"] }],
  ["GET /v1/sandboxes?colour=red", "colour"],
  ["GET /v1/sandboxes?limit=201", "limit"],
  ["GET SANDBOX?wait=true", "wait"],
  ["GET SANDBOX/execs/one/stdout?offset=-1", "offset"],
])("%s with a bad %s is invalid, and names it", async ([request, field, body]) => {
  expect(await send(request, body)).toMatchObject(refusal(400, "invalid", { field }));
});

test.for([["{"], ["name=one"], [[0x22, 0xff, 0x22]]])("the body %j is refused as not JSON", async ([bytes]) => {
  const notJson = refusal(400, "invalid", { message: expect.stringContaining("not JSON") });
  expect(await send("POST /v1/sandboxes", Buffer.from(bytes))).toMatchObject(notJson);
});

test("JSON under the wrong content type is read, never ignored", async () => {
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  expect(await send("POST /v1/sandboxes", { name: "curl" }, headers)).toMatchObject({ body: { name: "curl" } });
});

test("a body of 8 MiB passes, and one byte more is too large, with or without a length", async () => {
  const padded = (length) => Buffer.from('{"command":"true"}'.padEnd(length));
  expect((await send("POST SANDBOX/execs", padded(LIMITS.inlineBodyBytes))).status).toBe(200);
  const over = padded(LIMITS.inlineBodyBytes + 1);
  for (const request of ["POST SANDBOX/execs", "POST SANDBOX/execs/one/stdin"]) {
    expect(await send(request, over)).toMatchObject(refusal(413, "too_large"));
  }
  const chunked = await api.raw("POST", `${sandbox.path}/execs`, { body: new Blob([over]).stream(), duplex: "half" });
  expect(chunked.status).toBe(413);
});

test("a refusal reaches a client that is still sending", async () => {
  const body = Buffer.alloc(LIMITS.inlineBodyBytes);
  for (let round = 0; round < 5; round++) {
    expect((await send("POST /v1/tenants", body)).status).toBe(403);
    expect((await send("POST /v1/nothing", body)).status).toBe(404);
  }
});

test("variables that would not fit in a frame are too large", async () => {
  const env = Object.fromEntries([..."ABCDE"].map((name) => [name, "x".repeat(100_000)]));
  expect(await send("POST /v1/sandboxes", { env })).toMatchObject(refusal(413, "too_large"));
  expect(await send("POST SANDBOX/execs", { command: "true", env })).toMatchObject(refusal(413, "too_large"));
});

test.for(["GET /v1/nothing", "PUT /v1/sandboxes", "GET /v1/sandboxes/%00%ff'"])("%s is a JSON 404", async (request) => {
  expect(await send(request)).toMatchObject(refusal(404, "not_found"));
});

test("the OpenAPI document needs no token, and lists every native route", async () => {
  const document = await (await fetch(`${stack.url}/openapi.json`)).json();
  const listed = Object.entries(document.paths).flatMap(([path, operations]) =>
    Object.keys(operations).map((method) => `${method.toUpperCase()} ${path.replaceAll(/\{(\w+)\}/g, ":$1")}`),
  );
  const served = await probeOf(stack).routes();
  expect(listed.sort()).toEqual(served.filter((route) => route.includes(" /v1/")).sort());
  for (const [, name] of JSON.stringify(document).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
    expect(document.components.schemas).toHaveProperty(name);
  }
});
