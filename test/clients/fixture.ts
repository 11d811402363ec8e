import { afterAll, beforeAll, onTestFinished } from "vitest";
import { Sandplane } from "../../client/sdk/index.ts";
import { startStack } from "../support/stack.ts";
import { startProxy } from "./proxy.ts";

/** One stack for the calling test file. Its fields are there once the tests run. */
export function useStack(stackOptions = {}) {
  const fixture = {
    async sandbox(options = {}, plane = fixture.plane) {
      const { id } = await fixture.plane.sandboxes.create(options);
      onTestFinished(async () => (await fixture.plane.sandboxes.get(id)).delete());
      return plane.sandboxes.get(id);
    },
    /** A proxy, and a client that goes through it. */
    async proxied(options = {}) {
      const proxy = await startProxy(fixture.stack.url);
      onTestFinished(() => proxy.close());
      return { proxy, plane: new Sandplane({ url: proxy.url, token: fixture.stack.token, ...options }) };
    },
  };
  beforeAll(async () => {
    const stack = await startStack(stackOptions);
    const { url, token, adminToken } = stack;
    Object.assign(fixture, {
      stack,
      plane: new Sandplane({ url, token }),
      admin: new Sandplane({ url, token: adminToken }),
    });
  });
  afterAll(() => fixture.stack?.stop());
  return fixture;
}

export async function bytesIn(stream) {
  return Buffer.from(await new Response(stream).arrayBuffer());
}

export async function collect(events) {
  const parts = { stdout: [], stderr: [] };
  let end = null;
  for await (const event of events) {
    if (event.type === "end") end = event.exec.end;
    else parts[event.type].push(event.bytes);
  }
  return { stdout: Buffer.concat(parts.stdout), stderr: Buffer.concat(parts.stderr), end };
}

/** What `seq COUNT` prints: any gap or repeat in it shows. */
export function seq(count) {
  return Buffer.from(Array.from({ length: count }, (_, at) => `${at + 1}\n`).join(""));
}

export const EXITED_0 = { reason: "exited", exitCode: 0 };

/** Prints a line, and prints the next only once it has had input, so seeing the first proves that output is live. */
export const C_PROGRAM = `#include <stdio.h>
int main(void) {
  char name[64];
  puts("who is there?");
  fflush(stdout);
  if (scanf("%63s", name) != 1) return 1;
  printf("hello, %s\\n", name);
  return 0;
}
`;
