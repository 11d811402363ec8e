import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";

export const exited = (exitCode) => ({ reason: "exited", exitCode });

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** What `seq COUNT` prints. */
export const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");

/** A command that waits until the test makes a file, so that no test depends on how long a step takes. */
export const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

export const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 25 });

/** The stdout of a command that must succeed. */
export async function outputOf(box, command, options = {}) {
  const { end, stdout, stderr } = await box.exec(command, options);
  if (end.exitCode !== 0) throw new Error(`${command}: ${JSON.stringify(end)}\n${stdout}${stderr}`);
  return stdout;
}

export const resultOf = (api, exec) => api.ok("GET", `${exec}?wait=true`);

export const untilPrinted = (api, exec, text) => until(async () => (await api.ok("GET", exec)).stdout.includes(text));

export const bytesOf = async (api, path) => Buffer.from(await (await api.raw("GET", path)).arrayBuffer());

/** The names of the sandbox's processes, zombies included, without the guest and the one that looks. */
export async function processesIn(box) {
  const list = 'for p in /proc/[0-9]*; do case $p in */1|*/$$) ;; *) read -r n <$p/comm && echo "$n";; esac; done; :';
  return (await outputOf(box, list)).split("\n").filter(Boolean).sort();
}

/** Where the host sees a folder of a running sandbox. A disk is mounted nowhere but in the sandbox. */
function folderOf(slot, name) {
  const guest = slot.readNote()?.processes?.[0]?.pid;
  return join(existsSync(slot.diskFile) ? `/proc/${guest}/root` : slot.path, name);
}

/** The sandbox's slot on the host, its cgroups and the host's pid for its guest. */
export async function onHost(runner, box) {
  const mark = crypto.randomUUID();
  await outputOf(box, `touch /tmp/${mark}`);
  const slot = runner.slots.find((each) => existsSync(join(folderOf(each, "tmp"), mark)));
  const { cgroups, processes } = slot.readNote();
  return { slot, cgroups, guest: processes[0].pid, workspace: folderOf(slot, "workspace") };
}

export function childrenOf(pid) {
  const lists = readdirSync(`/proc/${pid}/task`).map((id) => readFileSync(`/proc/${pid}/task/${id}/children`, "utf8"));
  return (lists.join(" ").match(/\d+/g) ?? []).map(Number);
}

export const statusOf = (pid, field) =>
  new RegExp(`^${field}:\\s*(.*)$`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
