// The part of scripts/test-systemd.sh that uses the API. Arguments: the plane's base, and the runner's unit.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../protocol/async.ts";
import { apiClient } from "../support/api.ts";

const [base = "", unit = ""] = process.argv.slice(2);
const { url, token } = JSON.parse(readFileSync(join(base, "credentials.json"), "utf8"));
const api = apiClient(url, token);
const systemctl = (...args: string[]) => execFileSync("systemctl", [...args, unit], { encoding: "utf8" }).trim();
const daemonPid = () => systemctl("show", "--value", "--property=MainPID");
const HOG = `perl -e '$m = "x"; $m x= 96 << 20'`;

async function untilAnswering(box) {
  for (let attempt = 0; attempt < 60; attempt++) {
    if ((await api.send("POST", `${box.path}/execs`, { command: "true" })).status === 200) return;
    await sleep(2000);
  }
  assert.fail("the runner did not come back");
}

const box = await api.create({ limits: { memoryMb: 48 } });
assert.deepEqual(new Set(Object.values((await box.get()).enforcement)), new Set(["kernel"]));
console.log("ok: the kernel keeps every limit");

for (const action of [["restart"], ["kill", "--kill-who=main", "--signal=KILL"]]) {
  const waiting = await box.start("until rm go 2>/dev/null; do sleep 1; done; echo survived");
  const before = daemonPid();
  systemctl(...action);
  await untilAnswering(box);
  assert.notEqual(daemonPid(), before);
  await box.exec("touch go");
  assert.equal((await api.ok("GET", `${waiting}?wait=true`)).stdout, "survived\n");
  for (const each of [box, await api.create({ limits: { memoryMb: 48 } })]) {
    assert.deepEqual((await each.exec(HOG)).end, { reason: "out_of_memory" });
  }
  console.log(`ok: after ${action[0]}, an exec runs on, and old and new sandboxes have their limits`);
}
await box.delete();
