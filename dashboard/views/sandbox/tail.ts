import type { ExecHandle, ExecSummary, StreamName } from "../../../client/sdk/index.ts";

/** How much output a page holds, in characters. */
export const TAIL_LENGTH = 64 * 1024;
const PIECES = 1000;
const DRAW_MS = 80;

export interface Piece {
  key: number;
  stream: StreamName;
  text: string;
}

export interface Tail {
  exec: ExecSummary;
  pieces: Piece[];
  /** Whether there was more before these. */
  isCut: boolean;
}

/** Shows the end of an exec's output as it grows. The cost of drawing does not depend on how much it writes. */
export async function followTail(handle: ExecHandle, signal: AbortSignal, show: (tail: Tail) => void): Promise<void> {
  let exec: ExecSummary = await handle.get({ signal });
  const startOf = (bytes: number): number => Math.max(0, bytes - TAIL_LENGTH);
  const from = { stdout: startOf(exec.stdoutBytes), stderr: startOf(exec.stderrBytes) };
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  const pieces: Piece[] = [];
  let isCut = from.stdout + from.stderr > 0;
  let length = 0;
  let key = 0;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function add(stream: StreamName, text: string): void {
    if (!text) return;
    pieces.push({ key: key++, stream, text });
    length += text.length;
    for (let [first] = pieces; first && (length > TAIL_LENGTH || pieces.length > PIECES); [first] = pieces) {
      const kept = pieces.length > PIECES ? "" : first.text.slice(length - TAIL_LENGTH);
      length -= first.text.length - kept.length;
      pieces.splice(0, 1, ...(kept ? [{ ...first, text: kept }] : []));
      isCut = true;
    }
  }

  function draw(): void {
    clearTimeout(timer);
    timer = undefined;
    show({ exec, pieces: [...pieces], isCut });
  }

  draw();
  try {
    for await (const event of handle.events({ from, skipDropped: true, signal })) {
      if (event.type === "end") exec = event.exec;
      else if (event.type === "dropped") isCut = true;
      else add(event.type, decoders[event.type].decode(event.bytes, { stream: true }));
      timer ??= setTimeout(draw, DRAW_MS);
    }
    for (const stream of ["stdout", "stderr"] as const) add(stream, decoders[stream].decode());
  } finally {
    draw();
  }
}
