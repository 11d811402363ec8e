import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { DAY_MS, MOST_AMOUNT, UsageBatch } from "../../protocol/usage.ts";
import { FairQueue } from "../../runners/daemon/fair-queue.ts";
import { Claims } from "../../runners/daemon/usage/claims.ts";
import { Ledger } from "../../runners/daemon/usage/ledger.ts";
import { Shares } from "../../src/hub/shares.ts";
import { Bucket } from "../../src/usage/bucket.ts";
import { fc } from "../protocol/property.ts";

const tenant = fc.constantFrom("a", "a", "a", "b", "c");
const many = (step) => fc.array(step, { maxLength: 80, size: "max" });
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

test("the queue runs everything, keeps its places full, and serves no tenant twice while another waits", async () => {
  const steps = many(fc.oneof({ arbitrary: tenant, weight: 2 }, { arbitrary: fc.nat(), weight: 1 }));
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 3 }), steps, async (places, steps) => {
      const queue = new FairQueue(places);
      const [running, waiting, passedBy] = [[], [], { a: [], b: [], c: [] }];
      const begin = (job) => {
        expect(waiting.find(({ name }) => name === job.name)).toBe(job);
        waiting.splice(waiting.indexOf(job), 1);
        passedBy[job.name] = [];
        for (const name of new Set(waiting.map(({ name }) => name)))
          if (name !== job.name) passedBy[name].push(job.name);
        running.push(job);
        return job.promise;
      };
      const take = async (step) => {
        if (typeof step === "number") running.splice(step % running.length, 1)[0]?.[step % 2 ? "reject" : "resolve"]();
        else {
          const job = { name: step, ...Promise.withResolvers() };
          waiting.push(job);
          queue.run(step, () => begin(job)).catch(() => {});
        }
        await settle();
        expect(running.length).toBe(Math.min(places, running.length + waiting.length));
        for (const names of Object.values(passedBy)) expect(new Set(names).size).toBe(names.length);
      };
      for (const step of steps) await take(step);
      while (running.length > 0) await take(0);
      expect([waiting, queue.busy]).toEqual([[], false]);
    }),
  );
});

test("the ledger's use reaches the hub exactly once, whatever is lost and whenever the daemon restarts", () => {
  const use = fc.record({ account: tenant, cpuMs: fc.nat(5000), jumpMs: fc.integer({ min: -DAY_MS, max: DAY_MS }) });
  const steps = many(fc.oneof(use, fc.constantFrom("sent", "batch lost", "answer lost", "restart")));
  fc.assert(
    fc.property(steps, (steps) => {
      let [ledger, now, highest] = [new Ledger(), 1000 * DAY_MS, 0];
      const [used, recorded] = [0, 1].map(() => ({ a: 0, b: 0, c: 0 }));
      const send = (fate) => {
        const batch = ledger.seal(now);
        if (!batch || fate === "batch lost") return;
        if (batch.sequence > highest) for (const { sandboxId, cpuMs } of batch.entries) recorded[sandboxId] += cpuMs;
        highest = Math.max(highest, batch.sequence);
        if (fate === "sent") ledger.acknowledge({}, now);
      };
      for (const step of steps) {
        if (step === "restart") ledger = new Ledger(JSON.parse(JSON.stringify(ledger.books)));
        else if (typeof step === "string") send(step);
        else {
          const { account, cpuMs, jumpMs } = step;
          now += jumpMs;
          used[account] += cpuMs;
          ledger.add({ account, sandboxId: account, at: now, cpuMs, memoryMbSeconds: 0 });
        }
      }
      while (!ledger.isEmpty) send("sent");
      expect(recorded).toEqual(used);
    }),
  );
});

test("with no hub, the ledger counts a budget down and renews it each day", () => {
  fc.assert(
    fc.property(many(fc.tuple(fc.nat(600), fc.nat(DAY_MS / 2))), (steps) => {
      const ledger = new Ledger();
      ledger.learn("a", { limitMs: 1000, leftMs: 1000, resetsInMs: DAY_MS }, 0);
      const byDay = [];
      let at = 0;
      for (const [cpuMs, laterMs] of steps) {
        at += laterMs;
        const day = Math.floor(at / DAY_MS);
        byDay[day] = (byDay[day] ?? 0) + cpuMs;
        ledger.add({ account: "a", sandboxId: "a", at, cpuMs, memoryMbSeconds: 0 });
        expect([ledger.isSpent("a", at), ledger.isSpent("b", at)]).toEqual([byDay[day] >= 1000, false]);
      }
    }),
  );
});

test("whatever a guest claims for its execs, the tokens' parts add up to what was measured", () => {
  fc.assert(
    fc.property(many(fc.tuple(tenant, fc.boolean(), fc.nat(1e6), fc.nat(1000))), (steps) => {
      const claims = new Claims();
      for (const [id, starts, claimedMs, measuredMs] of steps) {
        if (starts) claims.started(id, id);
        else claims.ended(id, claimedMs);
        const parts = claims.divide(measuredMs).map(([, ms]) => ms);
        expect(Math.min(...parts)).toBeGreaterThanOrEqual(0);
        expect(sum(parts)).toBeCloseTo(measuredMs);
      }
    }),
  );
});

test("a bucket lets through its rate and a second's burst, and the wait that it names is enough", () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 20 }), many(fc.tuple(fc.nat(100), fc.boolean())), (rate, steps) => {
      const bucket = new Bucket();
      let [now, passed] = [0, 0];
      for (const [laterMs, waits] of steps) {
        now += laterMs;
        const waitMs = bucket.take(rate, now);
        if (waitMs > 0 && !waits) continue;
        now += waitMs;
        if (waitMs > 0) expect(bucket.take(rate, now)).toBe(0);
        expect(++passed * 1000).toBeLessThanOrEqual(rate * (1000 + now));
      }
    }),
  );
});

test("two tenants that take all the places they can leave some for a third, and for urgent calls", async () => {
  const shares = new Shares("calls", 512);
  const { promise, resolve } = Promise.withResolvers();
  const floods = ["a", "b"].flatMap((name) => Array.from({ length: 512 }, () => shares.hold(name, () => promise)));
  const settled = Promise.allSettled(floods);
  await expect(shares.hold("a", async () => "served")).rejects.toMatchObject({ code: "rate_limited" });
  expect(await shares.hold("a", async () => "served", true)).toBe("served");
  expect(await shares.hold("c", async () => "served")).toBe("served");
  resolve();
  await settled;
  expect(await shares.hold("a", async () => "served")).toBe("served");
});

test("no figures of a guest's make a batch that the hub would refuse, which would hold up all later ones", () => {
  const [claims, ledger] = [new Claims(), new Ledger()];
  for (const id of ["a", "b", "c"]) {
    claims.started(id, "token");
    claims.ended(id, Number.MAX_VALUE);
  }
  for (const [actor, cpuMs] of [...claims.divide(5), ["other", MOST_AMOUNT], ["other", MOST_AMOUNT]])
    ledger.add({ sandboxId: "box", account: "tenant", actor, at: 0, cpuMs, memoryMbSeconds: 0 });
  const { entries } = UsageBatch.parse({ ...ledger.seal(1), sentAt: 1 });
  expect(entries.map(({ cpuMs }) => Math.round(cpuMs))).toEqual([5, MOST_AMOUNT]);
});
