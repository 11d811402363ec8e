import { Header } from "tar";
import type { Contender, ExecResult } from "../contender.ts";
import type { Http } from "../harness/http.ts";
import { StdoutCounter } from "./stdout-counter.ts";

export const IMAGE = "localhost/sandplane-bench";

const MEMORY_BYTES = 512 * 2 ** 20;

/** The product's default profile, with nothing else that would slow an engine down. */
const CONTAINER = {
  Image: IMAGE,
  Cmd: ["sleep", "infinity"],
  User: "1000:1000",
  // Spares Docker the hook that registers a container with its network stack.
  NetworkDisabled: true,
  StopSignal: "SIGKILL",
  HostConfig: {
    NanoCpus: 1e9,
    Memory: MEMORY_BYTES,
    MemorySwap: MEMORY_BYTES,
    PidsLimit: 128,
    NetworkMode: "none",
    Tmpfs: { "/workspace": "mode=1777", "/tmp": "mode=1777" },
    CapDrop: ["ALL"],
    SecurityOpt: ["no-new-privileges"],
    LogConfig: { Type: "none" },
  },
};

const TAR_BLOCK = 512;

function tarOf(path: string, bytes: Buffer): Buffer {
  const tar = Buffer.alloc((Math.ceil(bytes.length / TAR_BLOCK) + 3) * TAR_BLOCK);
  new Header({ path, type: "File", mode: 0o644, size: bytes.length, uid: 1000, gid: 1000, mtime: new Date() }).encode(
    tar,
  );
  bytes.copy(tar, TAR_BLOCK);
  return tar;
}

interface Created {
  Id: string;
}

interface ExecState {
  Running: boolean;
  ExitCode: number | null;
}

/** Drives the Engine API, which Docker and Podman both serve. */
export function engineContender(name: string, pid: number, http: Http, runtime?: string): Contender {
  async function exec(container: string, argv: string[]): Promise<ExecResult> {
    const request = { Cmd: argv, AttachStdout: true, AttachStderr: true };
    const { Id } = await http.json<Created>("POST", `/containers/${container}/exec`, request);
    const stdout = new StdoutCounter();
    await http.hijack(`/exec/${Id}/start`, { Detach: false, Tty: false }, (chunk) => stdout.add(chunk));
    // The stream can close a moment before the engine has recorded the exit code.
    for (;;) {
      const { Running, ExitCode } = await http.json<ExecState>("GET", `/exec/${Id}/json`);
      if (!Running) return { exitCode: ExitCode, stdoutBytes: stdout.bytes };
    }
  }

  return {
    name,
    kind: "peer",
    pid,
    sandboxesPid: pid,
    http,
    async create(takesFiles) {
      // The archive API refuses a read-only root, and does not see into a tmpfs.
      const HostConfig = { ...CONTAINER.HostConfig, ReadonlyRootfs: !takesFiles, Runtime: runtime };
      const { Id } = await http.json<Created>("POST", "/containers/create", { ...CONTAINER, HostConfig });
      await http.send("POST", `/containers/${Id}/start`);
      return Id;
    },
    exec,
    stream: exec,
    async writeFile(container, file, bytes) {
      await http.send("PUT", `/containers/${container}/archive?path=/`, tarOf(file, bytes));
    },
    async readFile(container, file) {
      const tar = await http.bytes(`/containers/${container}/archive?path=/${file}`);
      return tar.subarray(TAR_BLOCK, TAR_BLOCK + (new Header(tar).size ?? 0));
    },
    async remove(container) {
      await http.send("DELETE", `/containers/${container}?force=true`);
    },
  };
}
