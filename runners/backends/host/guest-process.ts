// A guest that is an ordinary process: no namespace ends its workload with it.
import { spawn } from "node:child_process";
import { GUEST_READY, SLOT_VARIABLE } from "../../../protocol/guest.ts";
import { descendantsOf } from "../../linux/descendants.ts";
import { findByArgument, findByVariable, identify, killAndWait } from "../processes.ts";

function stop(pid: number): void {
  try {
    process.kill(pid, "SIGSTOP");
  } catch {
    // It ended since it was looked up.
  }
}

/** Resolves once it listens. The tag is how `endGuest` finds it. */
export async function startGuest([program = "", ...args]: string[], tag: string): Promise<void> {
  const guest = spawn(program, [...args, tag], {
    cwd: "/",
    env: { [SLOT_VARIABLE]: tag },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  let said = "";
  await new Promise<void>((resolve, reject) => {
    for (const stream of [guest.stdout, guest.stderr]) {
      stream.on("data", (text) => {
        said += text;
        if (said.endsWith(GUEST_READY)) resolve();
      });
    }
    guest.on("error", reject).on("close", (code) => reject(new Error(said.trim() || `the guest exited with ${code}`)));
  });
  guest.unref();
}

/** The guest adopts every orphan, so it goes last. If it has been killed, its variable still marks most of them. */
export async function endGuest(tag: string): Promise<void> {
  const guests = findByArgument(tag);
  // Stopped first, so that it starts nothing more, and reports no end for an exec that the daemon is ending.
  for (const { pid } of guests) stop(pid);
  for (;;) {
    const adopted = guests.flatMap(({ pid }) => descendantsOf(pid)).flatMap((pid) => identify(pid) ?? []);
    const left = [...adopted, ...findByVariable(`${SLOT_VARIABLE}=${tag}`)];
    const others = left.filter(({ pid }) => !guests.some((guest) => guest.pid === pid));
    if (others.length === 0) break;
    await Promise.all(others.map(killAndWait));
  }
  await Promise.all(guests.map(killAndWait));
}
