// Pid 1 of a sandbox that bubblewrap's options cannot describe. It lays out the files, and then becomes the guest.
import { ptr } from "bun:ffi";
import { writeSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { EntryPlan } from "../../../protocol/launcher.ts";
import { check, cString } from "../../linux/libc.ts";
import { calls } from "../calls.ts";
import { finishNamespaces } from "./bare.ts";
import { forbidModes } from "./modes.ts";
import { enterRoot } from "./root.ts";

function become(command: string[]): void {
  const words = command.map(cString);
  const argv = new BigUint64Array([...words.map((word) => BigInt(ptr(word))), 0n]);
  check(calls.execve(words[0] ?? null, argv, new BigUint64Array(1)), "starting the guest");
}

try {
  const [json = "", ...command] = Bun.argv.slice(2);
  const plan: EntryPlan = JSON.parse(json);
  if (plan.bare) finishNamespaces();
  enterRoot(plan.steps);
  if (plan.forbiddenModes) forbidModes(plan.forbiddenModes);
  become(command);
} catch (error) {
  writeSync(2, messageOf(error));
  process.exit(1);
}
