import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { causeOf, crashOf } from "../../protocol/redact.ts";
import { Credentials, type Held } from "../../runners/daemon/credentials.ts";
import { gauge } from "../../src/metrics/exposition.ts";

const hashOf = (secret: string) => createHash("sha256").update(secret).digest("hex");

test("no order of crashes, late messages and overlapping rotations locks a runner out", () => {
  const step = fc.tuple(fc.constantFrom("read", "ask", "swap", "settle", "crash", "connect"), fc.nat(5));
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    let disk: Held = { credential: "first" };
    const boot = () => new Credentials(disk, (held) => (disk = held));
    let [runner, recorded] = [boot(), hashOf("first")];
    // Every message that was ever sent can arrive at any later time, and again.
    const [reads, swaps, settles] = [[recorded], [] as string[][], [] as string[]];
    const connect = () => {
      for (let tries = runner.count; tries > 1 && hashOf(runner.current) !== recorded; tries--)
        runner.refused(runner.current);
      expect(hashOf(runner.current)).toBe(recorded);
      runner.accepted(runner.current);
    };
    for (const [what, back] of steps) {
      const pick = <T>(sent: T[]) => sent.at(-1 - (back % sent.length));
      if (what === "read") reads.push(recorded);
      if (what === "crash") runner = boot();
      if (what === "connect") connect();
      if (what === "settle" && settles.length > 0) runner.settle(pick(settles));
      if (what === "ask") {
        const next = runner.next(pick(reads));
        if (next) swaps.push([pick(reads), next.hash]);
      }
      if (what === "swap" && pick(swaps)?.[0] === recorded) {
        recorded = pick(swaps)[1];
        settles.push(recorded);
      }
    }
    runner = boot();
    connect();
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test("a logged error has no quoted input, credential, property or control character", () => {
  const error = Object.assign(new Error('bad token "hunter2"\n    at hunter2'), { spawnargs: ["hunter2"] });
  expect(JSON.stringify(crashOf(error))).not.toContain("hunter2");
  expect(crashOf(error).stack[0]).toContain("credentials.test.ts");
  expect(JSON.stringify(crashOf("hunter2"))).not.toContain("hunter2");
  expect(causeOf(`the runner's spr_${"a".repeat(48)} \u009b at https://me:pw@host`)).toBe(
    "the runner's spr_*** \ufffd at https://***@host",
  );
});

test("a label's value stays text", () => {
  expect(gauge("x", "X.", [[{ name: 'a"} 1\n\\' }, 2]])).toContain('sandplane_x{name="a\\"} 1\\n\\\\"} 2\n');
});
