import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Sandbox } from "e2b";
import { LABELS } from "../../runners/backends/e2b/service.ts";
import { sleeper } from "../conformance/fixtures.ts";
import { conformance, enforcedBy } from "../conformance/index.ts";
import { type E2bStack, startE2b } from "../e2b/support.ts";
import { refusal } from "../support/fixture.ts";
import { IS_ROOT, PACKAGE } from "../support/runner.ts";

/** A second Sandplane, which stands for the service. */
let service: E2bStack;

const settings = () => ({
  SANDPLANE__RUNNER__BACKEND: "e2b",
  SANDPLANE__E2B__API_KEY: service.options.apiKey,
  SANDPLANE__E2B__API_URL: service.url,
  SANDPLANE__E2B__SANDBOX_URL: service.url,
  SANDPLANE__E2B__DOMAIN: "sbx.invalid",
  SANDPLANE__E2B__SYNC_MB: "1",
  SANDPLANE__E2B__TIMEOUT_MS: "16000",
});

const remotesOf = (runner) =>
  Sandbox.list({ ...service.options, query: { metadata: { [LABELS.runner]: runner.id } } }).nextItems();

/** The service's sandbox that holds a file of this name. */
async function remoteWith(runner, name) {
  for (const { sandboxId, state } of await remotesOf(runner)) {
    if (state !== "running") continue;
    const { body } = await service.api.send("POST", `/v1/sandboxes/${sandboxId}/execs`, {
      command: `test -e /workspace/${name}`,
    });
    if (body.end?.exitCode === 0) return sandboxId;
  }
}

const infoOf = (id) => Sandbox.getInfo(id, service.options);
const textOf = (...path) => readFileSync(join(...path), "utf8");

function own(it) {
  it("runs commands in /workspace as an unprivileged user, who cannot find the key", async ({
    shared,
    runner,
    expect,
  }) => {
    expect(await shared.exec("cd /workspace; echo $PWD $(id -u) $HOME; exit 3")).toMatchObject({
      stdout: "/workspace 1000 /home/user\n",
      end: { exitCode: 3 },
      isolation: "e2b",
    });
    expect((await shared.exec("sudo -n true")).end.exitCode).not.toBe(0);
    const seen = await shared.sh("cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr -d '\\0'");
    expect(seen + runner.log).not.toContain(service.options.apiKey.slice(4));
  });

  it("carries any bytes both ways", async ({ shared, expect }) => {
    const bytes = Buffer.from(Array.from({ length: 700_000 }, (_, at) => (at * 31) % 256));
    await shared.put("bytes", bytes);
    expect(Buffer.from(await (await shared.download("bytes")).arrayBuffer()).equals(bytes)).toBe(true);
  });

  it("keeps the time and memory limits", async ({ shared, expect }) => {
    expect((await shared.exec("sleep 60", { timeoutMs: 200 })).end.reason).toBe("timed_out");
    expect((await shared.exec("tail /dev/zero")).end.reason).toBe("out_of_memory");
  });

  it("has the service switch the network, and refuses an allow list", async ({
    api,
    shared,
    runner,
    tryCreate,
    expect,
  }) => {
    await shared.sh("touch switched");
    const id = await remoteWith(runner, "switched");
    const atService = async () => (await service.api.ok("GET", `/v1/sandboxes/${id}`)).network;
    expect(await atService()).toBe("off");
    for (const network of ["on", "off"]) {
      await api.ok("PATCH", shared.path, { network });
      expect(await atService()).toBe(network);
    }
    expect(await tryCreate({ network: { allow: ["example.com"] } })).toMatchObject(refusal(503, "no_runner"));
  });

  it("syncs mounts before it answers, and fails past a limit with nothing lost", async ({ create, source, expect }) => {
    const [rw, ro] = [join(source, "rw"), join(source, "ro")];
    for (const folder of [rw, ro]) {
      mkdirSync(folder);
      writeFileSync(join(folder, "old"), "old\n");
    }
    const box = await create({
      profile: "workstation",
      mounts: [
        { path: rw, target: "/workspace", mode: "rw" },
        { path: ro, target: "/mnt/ro" },
        { path: join(ro, "old"), target: "/home/user/single" },
      ],
    });
    expect(await box.sh("cat old /mnt/ro/old ~/single; rm old /mnt/ro/old; echo new >new")).toBe("old\n".repeat(3));
    expect([readdirSync(rw), readdirSync(ro)]).toEqual([["new"], ["old"]]);
    await box.put("put", "put");
    expect(textOf(rw, "put")).toBe("put");
    writeFileSync(join(rw, "new"), "from the host");
    expect(await box.sh("cat new; sudo -n id -u")).toBe("from the host0\n");

    const { end } = await box.exec("echo kept >kept; head -c 2000000 /dev/zero >big");
    expect(end).toMatchObject({ reason: "lost", message: expect.stringMatching(/"exitCode":0.*e2b.syncMb/) });
    expect(readdirSync(rw)).toEqual(["new", "put"]);
    await box.sh("rm big");
    expect(textOf(rw, "kept")).toBe("kept\n");
  });

  it("names the template that the service lacks", async ({ tryCreate, expect }) => {
    const { body } = await tryCreate({ image: "sbx.invalid/absent" });
    expect(body.error.message).toContain("from the template sbx.invalid/absent");
  });

  it("is shown by the doctor, which never prints the key", async ({ site, expect }) => {
    const key = `e2b_${"0".repeat(48)}`;
    // It tries the engines too, and must not find the host's.
    const noEngine = { SANDPLANE__ENGINE__SOCKET: join(site.stack.folder, "absent.sock") };
    const env = { PATH: process.env.PATH, ...noEngine, ...settings(), SANDPLANE__E2B__API_KEY: key };
    const args = [join(PACKAGE, "bin/sandplane.js"), "doctor", "--base", join(site.stack.folder, "doctor")];
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { env }).catch((error) => error);
    expect(stdout, stderr).toMatch(/e2b: cannot be used\n {2}the E2B service did not create/);
    expect(stdout + stderr).not.toContain(key);
  });

  it("keeps a sandbox through a daemon's death and a stop, and kills it at a delete once all has come back", {
    concurrent: false,
  }, async ({ site, api, create, source, runner, expect }) => {
    const box = await create({ mounts: [{ path: source, target: "data", mode: "rw" }] });
    const child = sleeper();
    await box.sh(`echo kept >adopted; ${child.command} &`);
    const id = await remoteWith(runner, "adopted");
    const { endAt } = await infoOf(id);
    await expect.poll(async () => +(await infoOf(id)).endAt, { timeout: 10_000 }).toBeGreaterThan(+endAt);
    expect(await infoOf(id)).toMatchObject({ lifecycle: { onTimeout: "pause" } });

    const stray = await Sandbox.create({ ...service.options, metadata: { [LABELS.runner]: runner.id } });
    await runner.kill();
    await runner.start();
    expect(await stray.isRunning()).toBe(false);
    expect(await child.countIn(box)).toBe(1);

    const behindOurBack = (command) => service.api.handle(id).exec(command);
    // Without its mark, the guest is sent again, as it is after an upgrade.
    await behindOurBack("sudo sh -c 'rm /var/lib/sandplane/guest.js.has-*'; echo 1 >/workspace/data/before-stop");
    await api.ok("POST", `${box.path}/stop`);
    expect(textOf(source, "before-stop")).toBe("1\n");
    await expect.poll(async () => (await infoOf(id)).state, { timeout: 10_000 }).toBe("paused");
    expect(await box.sh("cat adopted")).toBe("kept\n");
    expect(await child.countIn(box)).toBe(0);

    await behindOurBack("cd /workspace/data; rm before-stop; echo 2 >before-delete; head -c 1500000 /dev/zero >big");
    await box.delete();
    await expect.poll(() => runner.log).toContain("e2b.syncMb");
    expect(readdirSync(source)).toEqual(["before-stop"]);
    await runner.kill();
    site.runnerOptions.env.SANDPLANE__E2B__SYNC_MB = "2";
    await runner.start();
    await expect.poll(async () => (await remotesOf(runner)).map(({ sandboxId }) => sandboxId)).not.toContain(id);
    expect(textOf(source, "before-delete")).toBe("2\n");
    expect(readdirSync(source)).toEqual(["before-delete", "big"]);
  });
}

conformance({
  name: "the e2b backend, with a second Sandplane as its service",
  skip: !IS_ROOT && "the service's sandboxes need root, and the tests are not run as root",
  start: async ({ addRunner }) => {
    service = await startE2b();
    return addRunner({ env: settings() });
  },
  stop: () => service?.stop(),
  expects: { isolation: "e2b", enforcement: enforcedBy("watchdog"), features: ["root", "writableRoot", "mounts"] },
  areas: ["pty"],
  more: own,
});
