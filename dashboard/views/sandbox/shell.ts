import type { Terminal } from "@xterm/xterm";
import { type ExecEnd, type ExecHandle, hasCode, type SandboxHandle } from "../../../client/sdk/index.ts";

/** A browser that crashes cannot end its shell, which would keep the sandbox from idling for ever. */
const LONGEST_SHELL_MS = 12 * 3_600_000;
const PAUSED_POLL_MS = 3000;

/** A failed write or resize needs no report of its own: the output ends with the cause. */
const ignore = (): void => {};

/** A paused sandbox takes no signal, so its shell is ended once it runs again. */
async function endShell(sandbox: SandboxHandle, exec: ExecHandle): Promise<void> {
  try {
    await exec.kill();
  } catch (error) {
    if (!hasCode(error, "sandbox_paused")) throw error;
    do await new Promise((resolve) => setTimeout(resolve, PAUSED_POLL_MS));
    while ((await sandbox.refresh()).state === "paused");
    await exec.kill();
  }
}

/** Runs a login shell on the screen, until it ends or the signal aborts, which kills it. */
export async function runShell(
  sandbox: SandboxHandle,
  screen: Terminal,
  signal: AbortSignal,
  onStart: () => void,
): Promise<ExecEnd | null> {
  const pty = { cols: screen.cols, rows: screen.rows };
  // Not abortable, or a shell could start that nobody knows to end.
  const exec = await sandbox.start('exec "$SHELL" -l', { pty, timeoutMs: LONGEST_SHELL_MS });
  let end: ExecEnd | null = null;
  try {
    const attachment = exec.attach({ skipDropped: true, signal });
    const resize = (): void => void attachment.resize(screen).catch(ignore);
    // A closing page gets no request out, but its open socket still sends.
    addEventListener("pagehide", () => attachment.kill().catch(ignore), { signal });
    screen.onData((text) => attachment.write(text).catch(ignore));
    screen.onBinary((text) => attachment.write(Uint8Array.from(text, (byte) => byte.charCodeAt(0))).catch(ignore));
    screen.onResize(resize);
    resize();
    onStart();
    let drawn = ignore;
    signal.addEventListener("abort", () => drawn());
    for await (const event of attachment) {
      signal.throwIfAborted();
      if (event.type === "end") end = event.exec.end;
      if (!("bytes" in event)) continue;
      // Waiting for the screen slows a program that floods it.
      await new Promise<void>((resolve) => {
        drawn = resolve;
        screen.write(event.bytes, resolve);
      });
    }
    return end;
  } finally {
    if (!end) void endShell(sandbox, exec).catch(ignore);
  }
}
