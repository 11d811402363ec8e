import { setTimeout as sleep } from "node:timers/promises";
import { outputOf, resultOf, untilPrinted } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { inContainer } from "./fixtures.ts";

const FOLDERS = ["/workspace", "/home/user", "/tmp"];

async function writeEverywhere(box, text) {
  for (const cwd of FOLDERS) await outputOf(box, `echo ${text} >>file`, { cwd });
}

async function readEverywhere(box) {
  const texts = [];
  for (const cwd of FOLDERS) texts.push(await outputOf(box, "cat file; :", { cwd }));
  return texts;
}

const everywhere = (text) => FOLDERS.map(() => text);

/** A fork of the sandbox, and a new one from its snapshot. */
export async function copiesOf({ api, create, onTestFinished }, box, settings = {}) {
  const fork = api.handle((await api.ok("POST", `${box.path}/fork`, {})).id);
  onTestFinished(() => fork.delete());
  const snapshot = await api.ok("POST", `${box.path}/snapshots`, {});
  return [fork, await create({ snapshot: snapshot.id, ...settings })];
}

export function pause(it, { isolation }) {
  it("freezes every process, even one in its own session, until a resume", async ({ api, box, expect }) => {
    const ticking = await box.start("setsid -w sh -c 'while echo tick; do sleep 0.02; done'");
    const printed = async () => (await api.ok("GET", ticking)).stdoutBytes;
    await untilPrinted(api, ticking, "tick");
    await box.to("pause");
    await sleep(300);
    const frozenAt = await printed();
    const refused = await api.send("POST", `${box.path}/execs`, { command: "true" });
    expect(refused).toMatchObject(refusal(409, "sandbox_paused"));
    await sleep(400);
    expect(await printed()).toBe(frozenAt);
    await box.to("resume");
    await expect.poll(printed).toBeGreaterThan(frozenAt);
  });

  it("keeps its files over pauses and stops, and no process over a stop", async ({ api, box, expect }) => {
    const running = await box.start("sleep 300");
    for (const [round, actions] of [["pause", "resume"], ["pause", "stop"], ["stop"]].entries()) {
      await writeEverywhere(box, round);
      for (const action of actions) await box.to(action);
    }
    expect(await box.state()).toBe("stopped");
    expect((await resultOf(api, running)).end).toEqual({ reason: "killed" });
    const kept = "0\n1\n2\n";
    expect(await readEverywhere(box)).toEqual([kept, kept, inContainer(isolation) ? "" : kept]);
  });

  it("gives a fork and a snapshot its files, which then go their own ways", async ({
    api,
    box,
    create,
    onTestFinished,
    expect,
  }) => {
    await writeEverywhere(box, "before");
    const copies = await copiesOf({ api, create, onTestFinished }, box);
    for (const each of [box, ...copies]) await writeEverywhere(each, each.id);
    for (const each of [box, ...copies]) expect(await readEverywhere(each)).toEqual(everywhere(`before\n${each.id}\n`));
  });
}
