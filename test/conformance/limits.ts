import { keepWriting, MiB, write } from "../disk/host.ts";
import { exited, outputOf, processesIn, resultOf, untilFile, untilPrinted } from "../runner/observe.ts";
import { inContainer } from "./fixtures.ts";

const SMALL = { cpus: 0.25, memoryMb: 48, pids: 16, diskMb: 32 };

/** Every hog is finite, so that a limit that fails to hold fails a test and not the host. */
export const hold = (megabytes, seconds) => `perl -e '$m = "x"; $m x= ${megabytes} << 20; sleep ${seconds}'`;
/** Uses this much cpu time, however long that takes. */
export const burn = (seconds) => `perl -e 'do { $n++ for 1..10000; @t = times } until $t[0] + $t[1] >= ${seconds}'`;
const spin = (seconds) => `timeout ${seconds} sh -c 'while :; do :; done'`;
/** Spins for 2 s, and prints for how long it really ran. gVisor's own cpu times include the time spent throttled. */
const TIME_SELF = `bash -c 'now=\${EPOCHREALTIME//[!0-9]}; end=$((now + 2000000)); ran=0; while ((now < end)); do
  last=$now; now=\${EPOCHREALTIME//[!0-9]}; ((now - last < 1000)) && ((ran += now - last)); done; echo $ran'`;
const FORK = `perl -e '$| = 1; for (1..100) { $p = fork; last unless defined $p; if (!$p) { sleep 300; exit } $n++ }
  print "forked $n\\n"; sleep 300'`;

export function limits(it, { isolation, enforcement }) {
  it("reports its limits and how they are enforced", async ({ create, expect }) => {
    expect(await (await create({ limits: SMALL })).get()).toMatchObject({ limits: SMALL, enforcement });
  });

  it("can use memory under its limit, but not over it", async ({ api, create, expect }) => {
    const box = await create({ limits: { memoryMb: 48 } });
    const bystander = await box.start(untilFile("go"));
    expect((await box.exec(hold(24, 1))).end).toEqual(exited(0));
    expect((await box.exec(hold(96, 20))).end).toEqual({ reason: "out_of_memory" });
    expect((await box.exec(`${hold(96, 20)}; exit $?`)).end).toEqual({ reason: "out_of_memory" });
    expect((await box.exec("touch go; exit 137")).end).toEqual(exited(137));
    expect((await resultOf(api, bystander)).end).toEqual(exited(0));
  });

  it("counts the memory of all its execs together", async ({ api, create, expect }) => {
    const box = await create({ limits: { memoryMb: 48 } });
    const first = await Promise.any([1, 2].map(async () => resultOf(api, await box.start(hold(32, 20)))));
    expect(first.end).toEqual({ reason: "out_of_memory" });
  });

  it("measures the cpu time, memory, processes and disk that it uses", async ({ api, create, expect }) => {
    const label = crypto.randomUUID();
    const box = await create({ limits: { memoryMb: 128, diskMb: 64 }, labels: { measured: label } });
    await box.sh(`${write("file", 8)} && ${burn(0.3)}`);
    await box.start(`exec ${hold(32, 60)}`);
    const metrics = () => api.ok("GET", `${box.path}/metrics`);
    await expect.poll(async () => (await metrics()).memoryMb).toBeGreaterThan(31);
    const { memoryMb, diskMb, cpuSeconds, ...rest } = await metrics();
    expect(rest).toMatchObject({ state: "running", pids: 1, limits: { memoryMb: 128, diskMb: 64 } });
    expect(memoryMb).toBeLessThan(64);
    expect(diskMb).toBeGreaterThanOrEqual(8);
    expect(diskMb).toBeLessThan(16);
    expect(cpuSeconds).toBeGreaterThan(0.25);
    const { items } = await api.ok("GET", "/v1/usage?by=label:measured");
    expect(items.find(({ key }) => key === label).cpuSeconds).toBeGreaterThanOrEqual(cpuSeconds - 0.001);
  });

  // On the host, that folder is the host's own.
  if (isolation !== "host")
    it("cannot keep more than its memory in /dev/shm", async ({ create, expect }) => {
      const box = await create({ limits: { memoryMb: 48 } });
      const { end } = await box.exec(
        "exec perl -e 'open F, q(>/dev/shm/f); print F q(x) x 65536 for 1..1536; sleep 5'",
      );
      expect(end).toEqual({ reason: "out_of_memory" });
    });

  if (enforcement.cpus !== "none")
    it("gets no more cpu than its limit, over all its processes", async ({ create, expect }) => {
      const box = await create({ limits: { cpus: 0.1 } });
      const microseconds = (await box.sh(`${TIME_SELF} & ${TIME_SELF}; wait`)).trim().split("\n").map(Number);
      expect(microseconds).toHaveLength(2);
      expect((microseconds[0] + microseconds[1]) / 2e6).toBeLessThan(0.25);
    });

  // Without cgroups or a user namespace of its own, no fork is refused, and the watchdog ends what is too much.
  if (enforcement.pids === "kernel" || ["bubblewrap", "nsjail"].includes(isolation))
    it("can fork up to its limit, says so when full, and recovers", async ({ api, create, expect }) => {
      const box = await create({ limits: { pids: 16 } });
      const hog = await box.start(`exec ${FORK}`);
      await untilPrinted(api, hog, "forked");
      const forked = Number((await api.ok("GET", hog)).stdout.split(" ")[1]);
      expect(forked).toBeGreaterThanOrEqual(15);
      // In a container, it can also take what the guest does not use of its own 16.
      expect(forked).toBeLessThanOrEqual(inContainer(isolation) ? 31 : 15);
      expect((await box.exec("true")).end).toEqual({
        reason: "spawn_failed",
        message: expect.stringContaining("limits.pids"),
      });
      await api.ok("POST", `${hog}/kill`, {});
      expect(await processesIn(box)).toEqual([]);
    });

  it("cannot fork past its limit by raising a resource limit", async ({ create, expect }) => {
    const box = await create({ limits: { pids: 16 } });
    const count = `perl -e 'for (1..100) { $p = fork // last; if (!$p) { sleep 300; exit } $n++ } sleep 2;
      $n-- while waitpid(-1, 1) > 0; print $n'`;
    expect(Number(await outputOf(box, `ulimit -Su hard; exec ${count}`))).toBeLessThan(40);
  });

  it("runs a pipeline within the smallest limits", async ({ create, expect }) => {
    const box = await create({ limits: { cpus: 0.05, memoryMb: 16, pids: 4 } });
    // On cgroup v1 the guest's own thread takes one of the pids for the moment of a spawn.
    expect(await box.exec("echo a | cat")).toMatchObject({ end: exited(0), stdout: "a\n", stderr: "" });
  });

  it("stops a writer at its disk limit, and lets it delete and write again", async ({ create, expect }) => {
    const box = await create({ limits: { diskMb: 16 } });
    expect(await box.exec(`exec ${keepWriting("big")}`)).toMatchObject(
      enforcement.diskMb === "kernel"
        ? { stderr: expect.stringContaining("No space left on device") }
        : { end: { reason: "signaled", signal: "SIGXFSZ" } },
    );
    expect((await box.stat("big")).body.size / MiB).toBeLessThan(enforcement.diskMb === "kernel" ? 18 : 150);
    await box.sh(`sleep 0.3; rm big && ${write("again", 8)}`);
  });

  it.for([
    ["cpu", `for i in 1 2 3 4; do ${spin(20)} & done; echo busy; wait`],
    ["memory", `echo busy; for i in $(seq 50); do ${hold(96, 1)}; done`],
    [
      "fork",
      `perl -e '$| = 1; $end = time + 20; fork for 1..3; print "busy"; while (time < $end) { fork if $n++ < 4 }'`,
    ],
  ])(
    "answers list, kill and delete beside a %s hog",
    async ([, command], { api, create, shared: neighbour, expect }) => {
      const box = await create({ limits: SMALL });
      const hog = await box.start(command);
      await untilPrinted(api, hog, "busy");
      expect(await outputOf(neighbour, "seq 3 | wc -l")).toBe("3\n");
      expect((await api.ok("GET", `${box.path}/execs`)).items).toHaveLength(1);
      await api.ok("POST", `${hog}/kill`, {});
      expect((await resultOf(api, hog)).end).toEqual({ reason: "killed" });
      await untilPrinted(api, await box.start(command), "busy");
      await box.delete();
      expect((await box.get()).state).toBe("deleted");
    },
  );
}
