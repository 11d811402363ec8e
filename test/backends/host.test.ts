import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { entries } from "tar";
import { archiveUrl, tarOf } from "../archive/samples.ts";
import { sleeper } from "../conformance/fixtures.ts";
import { ALL_AREAS, conformance, enforcedBy } from "../conformance/index.ts";
import { bytesOf, outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { IS_ROOT } from "../support/runner.ts";

/** A folder of the host that the runner's user may change, and links to it from the sandbox's workspace. */
async function outsideOf(site, box) {
  const folder = (await box.sh(`mktemp -d ${site.granted}/XXXXXX`)).trim();
  await box.sh(
    `echo host >${folder}/file; ln -s ${folder} folder; ln -s ${folder}/file file; ln -s ${"../".repeat(20)} up`,
  );
  const ways = [folder, `${"../".repeat(20)}${folder}`, "folder", `up${folder}`, `/proc/self/root${folder}`];
  const look = () => readdirSync(folder).map((name) => `${name}: ${readFileSync(join(folder, name))}`);
  return { folder, ways, look };
}

const UNTOUCHED = ["file: host\n"];

function onlyOnHost(it) {
  it("gets no sandbox unless the caller accepts the host", async ({ api, expect }) => {
    expect(await api.send("POST", "/v1/sandboxes", {})).toMatchObject(
      refusal(503, "no_runner", { message: expect.stringContaining("host") }),
    );
  });

  it("has no previews or forwards, which would reach the host's own ports", async ({ api, shared, expect }) => {
    const refused = refusal(400, "not_supported");
    expect(await api.send("POST", `${shared.path}/previews`, { port: 3000 })).toMatchObject(refused);
    expect(await api.send("GET", `${shared.path}/ports/3000/forward`)).toMatchObject(refused);
  });

  it("gives an exec none of the daemon's variables or descriptors, and a home of its own", async ({
    shared,
    runner,
    expect,
  }) => {
    const lines = (await outputOf(shared, undefined, { argv: ["env"] })).trim().split("\n");
    const env = Object.fromEntries(lines.map((line) => line.split("=")));
    const allowed = ["PATH", "HOME", "TMPDIR", "PWD", "USER", "LOGNAME", "LANG", "SHELL", "SANDPLANE_SLOT"];
    expect(Object.keys(env).filter((name) => !allowed.includes(name))).toEqual([]);
    for (const name of ["HOME", "TMPDIR"]) expect(env[name]).toContain(runner.base);
    expect(await shared.sh("ls /proc/$$/fd; :")).toBe("0\n1\n2\n");
  });

  it("reads nothing outside the sandbox's folders, by a path or a link", async ({ site, api, box, expect }) => {
    const { ways } = await outsideOf(site, box);
    expect((await box.read("file")).status).toBe(404);
    for (const path of ways) {
      const answers = await Promise.all([
        ...[box.read(`${path}/file`), box.stat(`${path}/file`), box.list({ path }), box.watch({ path })],
        ...[api.send("GET", archiveUrl(box, path)), box.move(`${path}/file`, "taken")],
      ]);
      for (const { status } of answers) expect(status, path).toBeOneOf([403, 404]);
    }
  });

  it("changes nothing outside the sandbox's folders, by a path or a link", async ({ site, api, box, expect }) => {
    const { ways, look } = await outsideOf(site, box);
    await box.put("file", "through a link");
    for (const path of ways) {
      await box.put("own", "own");
      await box.remove(`${path}/file`);
      await box.put(`${path}/file`, "put");
      await box.mkdir(`${path}/made`);
      await box.move("own", `${path}/moved`);
      await api.send("PUT", archiveUrl(box, path), tarOf({ path: "unpacked" }));
      await api.send("PUT", archiveUrl(box), tarOf({ path: `${path}/member` }));
      await box.remove(`${path}/`, { recursive: true });
      expect(look(), path).toEqual(UNTOUCHED);
    }
  });

  it("follows no link out when it packs, watches or removes a tree", async ({ site, api, box, expect }) => {
    const { folder, look } = await outsideOf(site, box);
    const types = [];
    for await (const { type } of entries(await bytesOf(api, archiveUrl(box)))) types.push(type);
    expect(types).toEqual(Array(3).fill("SymbolicLink"));

    const { changes, leave } = await box.watch({ recursive: true });
    await box.sh(`ln -s ${folder} late; sleep 0.1; touch ${folder}/file; mkdir tree; mv folder file up late tree`);
    await expect.poll(() => changes).toContain("created /workspace/tree/late");
    expect(changes.filter((change) => /(folder|late)\/file/.test(change))).toEqual([]);
    leave();
    await box.remove("tree", { recursive: true });
    expect(look()).toEqual(UNTOUCHED);
  });

  it("keeps the file routes in when the workspace itself becomes a link", async ({ site, box, expect }) => {
    const { folder, look } = await outsideOf(site, box);
    await box.sh(`cd ..; chmod u+w .; mv workspace old; ln -s ${folder} workspace`);
    expect((await box.read("file")).status).toBe(404);
    await box.put("file", "put");
    await box.delete();
    expect(look()).toEqual(UNTOUCHED);
  });

  it("ends what an exec leaves behind when it kills the guest, and starts again", async ({ box, expect }) => {
    const child = sleeper();
    await box.sh(`echo kept >file; setsid ${child.command} &`);
    expect((await box.exec("kill -KILL $PPID; sleep 300")).end.reason).toBe("lost");
    expect(await box.sh("cat file")).toBe("kept\n");
    expect(await child.countIn(box)).toBe(0);
  });
}

const onHost = (ordinary) => ({
  start: ({ addRunner }) => addRunner({ ordinary, env: { SANDPLANE__RUNNER__BACKEND: "host" } }),
  settings: { network: "on" },
  expects: { isolation: "host", enforcement: enforcedBy("watchdog"), features: [] },
  more: onlyOnHost,
});

conformance({
  name: "the host backend under an ordinary user's daemon",
  ...onHost(true),
  // Those take the sandbox's own folders, users and network for granted.
  areas: ALL_AREAS.filter((area) => !["isolation", "programs", "network"].includes(area)),
});

conformance({
  name: "the host backend under a root daemon",
  ...onHost(false),
  skip: !IS_ROOT && "the tests are not run as root",
  areas: ["files"],
});
