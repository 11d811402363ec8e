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
    ReadonlyRootfs: true,
    Tmpfs: { "/workspace": "mode=1777", "/tmp": "mode=1777" },
    CapDrop: ["ALL"],
    SecurityOpt: ["no-new-privileges"],
    LogConfig: { Type: "none" },
  },
};

interface Created {
  Id: string;
}

interface ExecState {
  Running: boolean;
  ExitCode: number | null;
}

/** Drives the Engine API, which Docker and Podman both serve. */
export function engineContender(name: string, pid: number, http: Http): Contender {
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
    async create() {
      const { Id } = await http.json<Created>("POST", "/containers/create", CONTAINER);
      await http.send("POST", `/containers/${Id}/start`);
      return Id;
    },
    exec,
    stream: exec,
    async remove(container) {
      await http.send("DELETE", `/containers/${container}?force=true`);
    },
  };
}
