import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { toBytes } from "../../protocol/bytes.ts";
import { Channel } from "../../protocol/call.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { useStack } from "../support/fixture.ts";
import { followEvents, followRaw } from "../support/followers.ts";
import { probeOf } from "../support/probe.ts";
import { never, tenantWithStandIn } from "../support/stand-in.ts";

const stack = useStack();

/** An exec that writes "hi" and then does as `afterwards` says. */
async function execThat(afterwards) {
  const read = async (_, call) => {
    await call.send(Channel.data, Uint8Array.of(1));
    await call.send(Channel.stdout, toBytes("hi"));
    return afterwards();
  };
  const { api, runner } = await tenantWithStandIn(stack, { methods: { "exec.read": read, "exec.stdin": never } });
  const sandbox = await api.create();
  const openCalls = () => runner.calls.filter(({ call }) => !call.closed).length;
  return { api, sandbox, openCalls, exec: await sandbox.start("true") };
}

describe.concurrent("streams", () => {
  test.for([
    ["GET", "stdout?follow=true"],
    ["GET", "events"],
    ["POST", "stdin"],
  ])("a client whose connection is reset in %s %s frees the hub's stream", async ([method, path], { expect }) => {
    const { api, exec, openCalls } = await execThat(never);
    const headers = { authorization: `Bearer ${api.token}` };
    const client = request(`${api.url}${exec}/${path}`, { method, headers, agent: false }).on("error", () => {});
    client.end();
    await expect.poll(openCalls).toBe(1);
    client.socket.resetAndDestroy();
    await expect.poll(openCalls, { timeout: 10_000 }).toBe(0);
  });

  test("an SSE client that leaves quietly is found out by a keep-alive", async ({ expect }) => {
    const { api, exec, openCalls } = await execThat(never);
    const follower = await followEvents(api, exec);
    await expect.poll(() => follower.text).toBe("hi");
    expect(openCalls()).toBe(1);
    follower.leave();
    await expect.poll(openCalls, { timeout: 60_000 }).toBe(0);
  });

  test("a HEAD request leaves no stream open", async ({ expect }) => {
    const { api, exec, openCalls } = await execThat(never);
    expect((await api.raw("HEAD", `${exec}/events`)).status).toBe(200);
    await expect.poll(openCalls).toBe(0);
  });

  test("a large input reaches the hub under flow control, never whole", async ({ expect }) => {
    const { sandbox } = await execThat(never);
    expect((await sandbox.exec("true", { stdin: "x".repeat(4_000_000) })).end.exitCode).toBe(0);
    expect((await probeOf(stack).seen()).largestInput).toBeLessThanOrEqual(LIMITS.initialWindowBytes);
  });

  test("a failure midway cuts a raw stream, and is an error event in SSE", async ({ expect }) => {
    const failure = Promise.withResolvers();
    const { api, exec } = await execThat(() => failure.promise);
    const [raw, events] = [await followRaw(api, exec), await followEvents(api, exec)];
    await expect.poll(() => raw.text + events.text).toBe("hihi");
    failure.reject(new SandplaneError("output_dropped", "no longer kept", { firstOffset: 9 }));
    expect([await raw.done, await events.done]).toEqual(["cut", "ended"]);
    expect(events.last).toMatchObject({ event: "error", error: { code: "output_dropped", firstOffset: 9 } });
  });

  test("streams tell the edge not to hold them back", async ({ expect }) => {
    const { api, exec } = await execThat(never);
    for (const path of ["stdout?follow=true", "events"]) {
      const response = await api.raw("GET", `${exec}/${path}`);
      expect(response.headers.get("cache-control")).toContain("no-transform");
      await response.body.cancel();
    }
  });
});

test("a raw stream that stays silent is cut in the end, since its client may have left quietly", async () => {
  const { api, exec, openCalls } = await execThat(never);
  await probeOf(stack).inAHurry(async () => {
    const follower = await followRaw(api, exec);
    expect([await follower.done, follower.text]).toEqual(["cut", "hi"]);
  });
  await expect.poll(openCalls).toBe(0);
});
