import { libc } from "../linux/libc.ts";

const [P_ALL, P_PID] = [0, 1];
const [WNOHANG, WEXITED, WNOWAIT] = [1, 4, 0x1000000];
const PID_FIELD = 4;

/** As pid 1 the guest inherits every orphan. It must leave its own children to the runtime, which wants their status. */
export class Reaper {
  readonly #own = new Set<number>();
  readonly #info = new Int32Array(32);
  readonly #onOrphans: () => void;
  lastExitAt = performance.now();

  constructor(onOrphans: () => void) {
    this.#onOrphans = onOrphans;
    process.on("SIGCHLD", () => this.#reap());
  }

  async waitFor(child: Bun.Subprocess): Promise<void> {
    this.#own.add(child.pid);
    await child.exited;
    this.#own.delete(child.pid);
    this.lastExitAt = performance.now();
    this.#reap();
  }

  #peek(): number {
    this.#info[PID_FIELD] = 0;
    libc.waitid(P_ALL, 0, this.#info, WEXITED | WNOHANG | WNOWAIT);
    return this.#info[PID_FIELD];
  }

  #reap(): void {
    let reaped = false;
    for (let pid = this.#peek(); pid !== 0 && !this.#own.has(pid); pid = this.#peek()) {
      libc.waitid(P_PID, pid, this.#info, WEXITED | WNOHANG);
      reaped = true;
    }
    if (!reaped) return;
    this.lastExitAt = performance.now();
    this.#onOrphans();
  }
}
