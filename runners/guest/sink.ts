import { libc } from "../linux/libc.ts";

/** Where an exec's input goes. */
export interface Sink {
  /** Resolves once all is taken, or with false if it never will be. */
  write(bytes: Uint8Array): Promise<boolean>;
  /** What to write for an end of file. Without it, that means closing. */
  eof?(): Uint8Array;
  close(): void;
}

export function pipeSink(fd: number): Sink {
  const writer = Bun.file(fd).writer();
  let abandon: (() => void) | undefined;
  return {
    write: (bytes) =>
      new Promise((resolve) => {
        abandon = () => resolve(false);
        Promise.try(() => Promise.all([writer.write(bytes), writer.flush()])).then(() => resolve(true), abandon);
      }),
    close() {
      abandon?.();
      // The writer has a copy of the descriptor, which it closes once the pipe has taken all or has no reader.
      Promise.try(() => writer.end()).catch(() => {});
      libc.close(fd);
    },
  };
}
