import { sleep } from "../../protocol/async.ts";
import type { Attachment } from "../sdk/attach.ts";
import type { ExecEnd } from "../sdk/index.ts";
import { copyEvents } from "./foreground.ts";
import { enterRawMode, type Key, terminalSize } from "./terminal.ts";

const FLUSH_MS = 1000;
/** Long enough for a program to see the first size before the second replaces it. */
const REDRAW_MS = 100;

/** Programs draw again only when their size changes. */
export async function askForRedraw(attachment: Attachment): Promise<void> {
  const { cols, rows } = terminalSize();
  await attachment.resize({ cols: cols + 1, rows });
  await sleep(REDRAW_MS);
  await attachment.resize(terminalSize());
}

/** Joins our terminal to an exec's until it ends, the user detaches, or `stop` resolves. */
export async function converse<Stop>(
  attachment: Attachment,
  detachKey: Key,
  stop: Promise<Stop>,
): Promise<ExecEnd | "detached" | Stop> {
  const detached = Promise.withResolvers<"detached">();
  // Whatever fails a write or a resize also ends the output, which reports it.
  const ignore = (): void => {};
  const onResize = (): void => void attachment.resize(terminalSize()).catch(ignore);
  const onKeys = (keys: Buffer): void => {
    const at = detachKey.byte === undefined ? -1 : keys.indexOf(detachKey.byte);
    attachment.write(at === -1 ? keys : keys.subarray(0, at)).catch(ignore);
    if (at === -1) return;
    process.stdin.off("data", onKeys);
    void Promise.race([attachment.flush().catch(ignore), sleep(FLUSH_MS)]).then(() => detached.resolve("detached"));
  };
  const restore = enterRawMode();
  process.stdin.on("data", onKeys).on("error", ignore);
  process.stdout.on("resize", onResize);
  try {
    return await Promise.race([copyEvents(attachment), detached.promise, stop]);
  } finally {
    attachment.detach();
    process.stdin.pause();
    restore();
  }
}
