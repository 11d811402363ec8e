// Checks of the storage and the hub behind a sandbox.
import { setTimeout } from "node:timers/promises";
import type { CreateOptions, SandboxHandle } from "../../sdk/index.ts";
import { expectSame, type SandboxCheck, type Subject, Verdict } from "./check.ts";

/** Removes a sandbox even if the doctor is killed. */
const TTL_MS = 15 * 60_000;
const SKEW_MS = 5000;
const SLOW_MS = 500;
const SAMPLES = 15;

export function newSandbox(subject: Subject, name: string, options: CreateOptions = {}): Promise<SandboxHandle> {
  subject.undo(`the sandbox ${name}`, async ({ sandboxes }) => (await sandboxes.list({ name }).first())?.delete());
  return subject.plane.sandboxes.create({ ...options, name, ttlMs: TTL_MS + subject.idleMs, signal: subject.signal });
}

export const SANDBOX_CHECKS: SandboxCheck[] = [
  {
    name: "r2",
    fix: "Enable R2 in the account, and run `sandplane deploy` again. Runners must reach the API over plain requests too.",
    async run(subject) {
      const { sandbox, name, signal } = subject;
      subject.undo(`the snapshot of ${sandbox.id}`, async ({ snapshots }) => {
        for await (const { id, sandboxId } of snapshots.list())
          if (sandboxId === sandbox.id) return snapshots.delete(id);
      });
      await sandbox.files.write("kept", name, { signal });
      const { id } = await sandbox.snapshot({ signal });
      const restored = await newSandbox(subject, `${name}_restored`, { snapshot: id });
      expectSame("the restored file", await restored.files.readText("kept", { signal }), name);
      await restored.delete({ signal });
      return "a snapshot was stored and restored";
    },
  },
  {
    name: "clock",
    fix: "Run a time service, such as systemd-timesyncd or chrony, on the machine that is off.",
    async run({ url, sandbox, signal }) {
      const before = Date.now();
      const { headers } = await fetch(`${url}/v1/sandboxes`, { redirect: "manual", signal });
      const { startedAt } = await sandbox.exec("true", { signal });
      const after = Date.now();
      const times = { "the control plane": headers.get("date"), "the runner": startedAt };
      for (const [whose, time] of Object.entries(times)) {
        const offMs = Math.max(before - Date.parse(time ?? ""), Date.parse(time ?? "") - after);
        if (offMs > SKEW_MS) throw new Error(`the clocks here and on ${whose} differ by ${Math.round(offMs / 1000)} s`);
      }
      return `the clocks agree within ${SKEW_MS / 1000} s`;
    },
  },
  {
    name: "latency",
    fix: "Put clients and runners near each other: a hub lives near where its runner first connected.",
    async run({ sandbox, signal }) {
      const times: number[] = [];
      while (times.length < SAMPLES) {
        const start = performance.now();
        await sandbox.exec("true", { signal });
        times.push(Math.round(performance.now() - start));
      }
      const median = times.sort((a, b) => a - b)[SAMPLES >> 1] ?? 0;
      const seen = `a warm exec takes ${median} ms (median of ${SAMPLES})`;
      if (median > SLOW_MS) throw new Verdict("warning", seen);
      return seen;
    },
  },
  {
    name: "wake",
    fix: "Something closes idle WebSockets: raise the proxy's timeouts, and read the runner's log.",
    async run({ plane, sandbox, idleMs, signal }) {
      const linkedAt = async (): Promise<unknown> =>
        (await plane.runners.get(sandbox.info.runnerId ?? "", { signal })).connectedAt;
      const before = await linkedAt();
      await setTimeout(idleMs, undefined, { signal });
      const start = performance.now();
      expectSame("the output", (await sandbox.exec("echo awake", { signal })).stdout, "awake\n");
      const tookMs = Math.round(performance.now() - start);
      if ((await linkedAt()) !== before) throw new Error("the runner lost its link while it was idle");
      return `after ${idleMs / 1000} s idle, an exec took ${tookMs} ms on the same link`;
    },
  },
];
