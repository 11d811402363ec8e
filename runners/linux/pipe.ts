import { check, libc } from "./libc.ts";

const O_CLOEXEC = 0x80000;
const O_NONBLOCK = 0x800;
const F_SETFL = 4;
const FIONREAD = 0x541b;

export interface Pipe {
  ours: number;
  theirs: number;
}

/** A real pipe: the runtime's own are sockets, which a child cannot reopen as `/dev/stdout`. */
export function openPipe(we: "read" | "write", owner?: number): Pipe {
  const ends = new Int32Array(2);
  check(libc.pipe2(ends, O_CLOEXEC), "making a pipe");
  const [reader = -1, writer = -1] = ends;
  const pipe = we === "read" ? { ours: reader, theirs: writer } : { ours: writer, theirs: reader };
  libc.fcntl(pipe.ours, F_SETFL, O_NONBLOCK);
  if (owner !== undefined) libc.fchown(pipe.theirs, owner, owner);
  return pipe;
}

export function unreadBytes(fd: number): number {
  const count = new Int32Array(1);
  libc.ioctl(fd, FIONREAD, count);
  return count[0] ?? 0;
}

/** Reads until the other end closes or `done` is satisfied, then closes the pipe. */
export async function readPipe(fd: number, done: (text: string) => boolean): Promise<string> {
  let text = "";
  try {
    for await (const bytes of Bun.file(fd).stream()) {
      text += Buffer.from(bytes).toString();
      if (done(text)) break;
    }
  } finally {
    libc.close(fd);
  }
  return text;
}
