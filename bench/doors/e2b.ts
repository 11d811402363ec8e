import type { Contender, ExecResult } from "../contender.ts";

const ENVELOPE_BYTES = 5;

interface ProcessMessage {
  event?: { data?: { stdout?: string }; end?: { exited?: boolean; exitCode?: number } };
}

function envelope(message: object): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const head = Buffer.alloc(ENVELOPE_BYTES);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

/** Joins chunks only once a whole envelope is there, so that a long one is copied once. */
function onEnvelopes(onMessage: (message: ProcessMessage) => void): (chunk: Buffer) => void {
  let [parts, held, wanted]: [Buffer[], number, number] = [[], 0, ENVELOPE_BYTES];
  return (chunk) => {
    parts.push(chunk);
    held += chunk.length;
    if (held < wanted) return;
    let rest = Buffer.concat(parts);
    for (;;) {
      wanted = ENVELOPE_BYTES + (rest.length < ENVELOPE_BYTES ? 0 : rest.readUInt32BE(1));
      if (rest.length < wanted) break;
      onMessage(JSON.parse(rest.toString("utf8", ENVELOPE_BYTES, wanted)) as ProcessMessage);
      rest = rest.subarray(wanted);
    }
    [parts, held] = [[rest], rest.length];
  };
}

/** A sandbox's handle is its access token, and then its id. */
export function e2bDoor(native: Contender, token: string): Contender {
  const { http } = native;
  const key = { "x-api-key": token };
  const headersOf = (sandbox: string, type: string): Record<string, string> => {
    const [pass = "", id = ""] = sandbox.split(" ");
    return { "x-access-token": pass, "e2b-sandbox-id": id, "e2b-sandbox-port": "49983", "content-type": type };
  };
  const inside = (sandbox: string): Record<string, string> => headersOf(sandbox, "application/octet-stream");

  async function exec(sandbox: string, argv: string[]): Promise<ExecResult> {
    const result = { exitCode: null as number | null, stdoutBytes: 0 };
    const request = envelope({ process: { cmd: "bash", args: ["-c", argv.join(" ")] }, stdin: false });
    const onChunk = onEnvelopes(({ event }) => {
      result.stdoutBytes += Buffer.byteLength(event?.data?.stdout ?? "", "base64");
      if (event?.end?.exited) result.exitCode = event.end.exitCode ?? 0;
    });
    await http.stream("/process.Process/Start", request, headersOf(sandbox, "application/connect+json"), onChunk);
    return result;
  }

  return {
    ...native,
    name: "E2B's protocol",
    async create() {
      const made = await http.json<Record<string, string>>("POST", "/sandboxes", { templateID: "base" }, key);
      return `${made.envdAccessToken} ${made.sandboxID}`;
    },
    exec,
    stream: exec,
    writeFile: async (sandbox, name, bytes) =>
      void (await http.send("POST", `/files?path=${name}`, bytes, inside(sandbox))),
    readFile: (sandbox, name) => http.bytes(`/files?path=${name}`, inside(sandbox)),
    remove: async (sandbox) => void (await http.send("DELETE", `/sandboxes/${sandbox.split(" ")[1]}`, undefined, key)),
  };
}
