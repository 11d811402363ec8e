import { EngineApi } from "../../../runners/backends/engine/api.ts";
import { keepWriting } from "../../disk/host.ts";
import { exited, untilPrinted } from "../../runner/observe.ts";
import { containersOf } from "../../support/containers.ts";

/** A runner's containers, as their engine describes them. */
export async function inspectAll(socket: string, runnerId: string) {
  const api = new EngineApi(socket);
  const ids = await containersOf(socket, runnerId);
  // Other tests may remove theirs meanwhile.
  const all = await Promise.all(ids.map((id) => api.call("GET", `/containers/${id}/json`).catch(() => [])));
  return all.flat();
}

/** What holds on every engine, beyond the conformance suite. */
export function inContainers(it, engine, { enforcement }) {
  it("gives a container the settings that confine it", async ({ create, runner, expect }) => {
    await create({ limits: { cpus: 0.75, memoryMb: 600, pids: 70 } });
    const all = await inspectAll(engine.socket, runner.id);
    const { Config, HostConfig, Mounts } = all.find(({ HostConfig }) => HostConfig.Tmpfs?.["/tmp"]?.includes("=300m"));
    expect(Config.Labels).toMatchObject({
      "dev.sandplane.runner": runner.id,
      "dev.sandplane.slot": expect.stringMatching(/^sl/),
    });
    expect(HostConfig).toMatchObject({
      NetworkMode: "none",
      ReadonlyRootfs: true,
      Privileged: false,
      LogConfig: { Type: "none" },
      SecurityOpt: [expect.stringContaining("no-new-privileges")],
      ...(enforcement.cpus === "kernel" && {
        CpuQuota: 75_000,
        Memory: 664 * 2 ** 20,
        MemorySwap: 664 * 2 ** 20,
        PidsLimit: 86,
      }),
    });
    const writable = Mounts.filter(({ RW }) => RW).map(({ Destination }) => Destination);
    expect(writable.toSorted()).toEqual(["/home/user", "/run/sandplane/socket", "/workspace"]);
  });

  it("leaves the guest only the capabilities that it needs to run execs as another user and to open a network", async ({
    shared,
    expect,
  }) => {
    // CHOWN, DAC_OVERRIDE, KILL, SETGID, SETUID and NET_ADMIN.
    expect(await shared.sh("grep -E '^Cap(Prm|Bnd)' /proc/1/status")).toBe(
      "CapPrm:\t00000000000010e3\nCapBnd:\t0000000000000000\n",
    );
  });

  it("fills /tmp at half its memory, and can then empty it", async ({ create, expect }) => {
    const box = await create({ limits: { memoryMb: 64 } });
    // A start after a stop never comes from the pool, whose /tmp has its size already.
    await box.to("stop");
    expect((await box.exec("head -c 40M /dev/zero >/tmp/big")).stderr).toContain("No space left on device");
    expect(await box.sh("du -m /tmp/big; rm /tmp/big")).toBe("32\t/tmp/big\n");
  });

  it("serves files while the workload holds every pid", async ({ api, create, expect }) => {
    const box = await create({ limits: { pids: 16 } });
    await box.to("stop");
    const hog = `exec perl -e '$| = 1; for (1..50) { $p = fork // last; if (!$p) { sleep 60; exit } } print "full"; sleep 60'`;
    await untilPrinted(api, await box.start(hog), "full");
    await box.put("file", "text");
    expect(await box.text("file")).toBe("text");
  });

  it.for(["/var/big", "/home/big"])("counts %s in a writable root toward diskMb", async (path, { create, expect }) => {
    const box = await create({ readOnlyRoot: false, limits: { diskMb: 16 } });
    expect((await box.exec(`exec ${keepWriting(path)}`)).end).toEqual({ reason: "signaled", signal: "SIGXFSZ" });
    expect((await box.exec(`sleep 0.3; rm ${path}`)).end).toEqual(exited(0));
  });
}
