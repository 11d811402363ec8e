import { afterAll, describe, expect, it } from "vitest";
import { IS_ROOT } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";
import { delegateCgroup, ROOT_ONLY } from "./modes.ts";
import { outputOf } from "./observe.ts";

const stack = await startStack({ runner: false });
afterAll(() => stack.stop());

const after = (script) => ["sh", "-c", `${script} && exec "$@"`, "sh"];

/** Runs a command in a sandbox on a new runner, and then ends the runner. */
async function outputOn(options, command, settings = {}) {
  const labels = { host: crypto.randomUUID() };
  const runner = await stack.addRunner({ ...options, register: { labels } });
  try {
    return await outputOf(await stack.api.create({ runnerLabels: labels, ...settings }), command);
  } finally {
    await runner.destroy();
  }
}

for (const ordinary of [false, true]) {
  describe.skipIf(!ordinary && !IS_ROOT)(ordinary ? "an ordinary user's daemon" : `a root daemon${ROOT_ONLY}`, () => {
    it("works from a very long base path with spaces in it", async () => {
      const base = `${"a long name ".repeat(15)}/${"é".repeat(100)}/base`;
      expect(await outputOn({ ordinary, base }, "echo ok")).toBe("ok\n");
    });

    it("works under a restrictive umask, and does not pass it on", async () => {
      expect(await outputOn({ ordinary, wrapper: after("umask 077") }, "umask; id -un")).toBe("0022\nuser\n");
    });
  });
}

it("offers its sandboxes to the OOM killer before itself, however it was started", async () => {
  const wrapper = after("echo 900 >/proc/self/oom_score_adj");
  expect(await outputOn({ wrapper }, "cat /proc/self/oom_score_adj")).toBe("1000\n");
});

it("says how to fix a host that forbids user namespaces", async () => {
  // The limit belongs to the new user namespace, so the host's own is untouched.
  const wrapper = [
    ...["unshare", "--user", "--map-user=1000", "--map-group=1000", "--keep-caps"],
    ...after("echo 0 >/proc/sys/user/max_user_namespaces"),
    ...["setpriv", "--inh-caps=-all", "--ambient-caps=-all"],
  ];
  await expect(stack.addRunner({ wrapper, env: { SANDPLANE__RUNNER__CGROUPS: "false" } })).rejects.toThrow(
    /forbids user namespaces.*user\.max_user_namespaces/,
  );
});

it("says what to do when it is root only in a user namespace, as in a rootless container", async () => {
  const wrapper = ["unshare", "--user", "--map-root-user"];
  await expect(stack.addRunner({ wrapper, env: { SANDPLANE__RUNNER__CGROUPS: "false" } })).rejects.toThrow(
    /as an ordinary user/,
  );
});

describe.skipIf(!IS_ROOT)(`a confined daemon${ROOT_ONLY}`, () => {
  it("says what to do when it is root without CAP_SYS_ADMIN, as in a container", async () => {
    const wrapper = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"];
    await expect(stack.addRunner({ wrapper })).rejects.toThrow(/CAP_SYS_ADMIN.*as an ordinary user/);
  });

  it("does not pass root's groups on", async () => {
    expect(await outputOn({ wrapper: ["setpriv", "--groups=0,4"] }, "id -G")).toBe("1000\n");
  });

  it("starts a sandbox that may use more cpus than the daemon's own cgroup", async ({ onTestFinished }) => {
    const { wrapper, limitCpus, remove } = delegateCgroup();
    onTestFinished(remove);
    limitCpus(1.5);
    expect(await outputOn({ ordinary: true, wrapper }, "echo ok", { limits: { cpus: 2 } })).toBe("ok\n");
  });
});
