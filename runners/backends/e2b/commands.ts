import type { CommandHandle, Sandbox } from "e2b";
import { Turns, withDeadline } from "../../../protocol/async.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { GUEST_READY } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type Methods, Peer } from "../../../protocol/peer.ts";

const AS_ROOT = { user: "root", cwd: "/", retainOutput: false } as const;
const KEPT_TEXT = 16_384;
const STDIN_BYTES = 512 * 1024;
const LONGEST_LINE = 8 * LIMITS.jsonFrameBytes;

/** Runs a script as root, and returns the end of its output. */
export async function runScript(sandbox: Sandbox, script: string): Promise<string> {
  const said = { onStdout: "", onStderr: "" };
  const keep = (stream: keyof typeof said) => (text: string) => {
    said[stream] = (said[stream] + text).slice(-KEPT_TEXT);
  };
  try {
    await sandbox.commands.run(script, { ...AS_ROOT, onStdout: keep("onStdout"), onStderr: keep("onStderr") });
    return said.onStdout;
  } catch (error) {
    throw new Error(`a command at the E2B service failed: ${said.onStderr.trim().slice(-1000) || messageOf(error)}`);
  }
}

/** A link over a command's stdin, and its stdout in lines of base64. It first says that it is ready. */
export class CommandPeer<Remote extends Methods<Remote>> extends Peer<Remote> {
  readonly gone: Promise<unknown>;
  readonly #sends = new Turns();
  #batch: Uint8Array[] | undefined;
  #handle: Pick<CommandHandle, "sendStdin"> | undefined;

  constructor() {
    const gone = Promise.withResolvers<unknown>();
    super({ side: "dialer", send: (bytes) => this.#send(bytes), close: gone.resolve });
    this.gone = gone.promise;
  }

  async dial(sandbox: Sandbox, command: string): Promise<this> {
    const ready = Promise.withResolvers<unknown>();
    let [rest, complaint, isReady] = ["", "", false];
    const onStdout = (text: string): void => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      if (rest.length > LONGEST_LINE) this.close("the other side broke the protocol");
      for (const line of lines) {
        // A login shell may greet first.
        if (isReady) this.receive(Buffer.from(line, "base64"));
        else if (`${line}\n` === GUEST_READY) {
          isReady = true;
          ready.resolve(null);
        }
      }
    };
    const onStderr = (text: string): void => {
      complaint = (complaint + text).slice(-1000);
    };
    const options = { ...AS_ROOT, background: true, stdin: true, timeoutMs: 0, onStdout, onStderr } as const;
    const handle = await sandbox.commands.run(`exec ${command}`, options);
    this.#handle = handle;
    void handle
      .wait()
      .then(() => "it ended", messageOf)
      .then((why) => this.close(`the link to the E2B service closed: ${complaint || why}`));
    void this.gone.then((reason) => {
      ready.reject(reason);
      handle.closeStdin().catch(() => {});
      return handle.disconnect();
    });
    await withDeadline(ready.promise, LIMITS.startMs, () => {
      this.close("it did not answer");
      return new Error("the link to the E2B service did not open");
    });
    return this;
  }

  /** Nothing that is sent from now on leaves before the work has ended. */
  protected holdFor(work: Promise<unknown>): void {
    this.#batch = undefined;
    void this.#sends.take(() => work.catch(() => {}));
  }

  /** Each write is a request, so what gathers meanwhile shares the next one. */
  #send(bytes: Uint8Array): void {
    if (this.#batch) return void this.#batch.push(bytes);
    const batch = [bytes];
    this.#batch = batch;
    const write = async (): Promise<void> => {
      if (this.#batch === batch) this.#batch = undefined;
      const whole = Buffer.concat(batch);
      for (let at = 0; at < whole.length && !this.closed; at += STDIN_BYTES)
        await this.#handle?.sendStdin(whole.subarray(at, at + STDIN_BYTES));
    };
    this.#sends.take(write).catch((error) => this.close(`the link to the E2B service failed: ${messageOf(error)}`));
  }
}
