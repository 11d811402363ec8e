// What an edge or a proxy can break, and local workerd never does.
import { withDeadline } from "../../../protocol/async.ts";
import { toText } from "../../../protocol/bytes.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { expectSame, type SandboxCheck, Verdict } from "./check.ts";

const HELD_MS = 5000;
const WORD = "not-held-back";

async function arrives(url: string, token: string, signal: AbortSignal): Promise<void> {
  const headers = { authorization: `Bearer ${token}`, "accept-encoding": "gzip, br" };
  const response = await fetch(url, { headers, redirect: "manual", signal });
  expectSame("a stream's status", response.status, 200);
  const encoding = response.headers.get("content-encoding") ?? "identity";
  if (encoding !== "identity") {
    const fix = "Turn compression off for this host, or have it heed Cache-Control: no-transform.";
    throw new Verdict("failed", `a stream was compressed with ${encoding}`, fix);
  }
  let text = "";
  for await (const bytes of response.body ?? []) {
    text += toText(bytes);
    if (text.includes(WORD)) return;
  }
  throw new Error("a stream ended without its output");
}

export const TRANSPORT_CHECKS: SandboxCheck[] = [
  {
    name: "streams",
    fix: "Turn off the buffering of responses: in nginx, `proxy_buffering off`.",
    async run({ url, token, sandbox, signal }) {
      // It never ends by itself, so whatever arrives was not waiting for the end.
      const exec = await sandbox.start(`echo ${WORD}; read line`, { openStdin: true, signal });
      const path = `${url}/v1/sandboxes/${sandbox.id}/execs/${exec.id}`;
      const both = Promise.all(["stdout?follow=true", "events"].map((end) => arrives(`${path}/${end}`, token, signal)));
      const held = (): Error => new Error(`a running command's output had not come after ${HELD_MS / 1000} s`);
      await withDeadline(both, HELD_MS, held).finally(() => exec.kill("SIGKILL", { signal }));
      return "bytes and events come at once, uncompressed";
    },
  },
  {
    name: "websocket",
    fix: "Pass the Upgrade, Connection and Sec-WebSocket-* headers, over HTTP/1.1. In a Cloudflare zone, turn WebSockets on.",
    async run({ sandbox, signal }) {
      const exec = await sandbox.start('read line; echo "$line"', { openStdin: true, signal });
      const attachment = exec.attach({ signal });
      await attachment.write(`${WORD}\n`);
      let echo = "";
      for await (const event of attachment) if ("bytes" in event) echo += toText(event.bytes);
      expectSame("the echo", echo, `${WORD}\n`);
      return "an attached command echoed its input";
    },
  },
  {
    name: "body-size",
    fix: "Allow request bodies of 100 MB: in nginx, `client_max_body_size 100m`. Uploads and snapshots need it.",
    async run({ sandbox, signal }) {
      const size = LIMITS.uploadPartBytes;
      await sandbox.files.write("large", new Uint8Array(size), { signal });
      expectSame("the file's size", (await sandbox.files.stat("large", { signal })).size, size);
      await sandbox.files.remove("large", { signal });
      return `a request of ${size / 2 ** 20} MiB passed`;
    },
  },
  {
    name: "cancellation",
    fix: "A proxy must not repeat or cache requests. If there is none, report this as a bug.",
    async run({ sandbox, signal }) {
      const [id, command] = ["cancelled", "echo once >> runs; until [ -e go ]; do sleep 0.1; done; cat runs"];
      const cancel = new AbortController();
      const waiting = sandbox.exec(command, { id, signal: AbortSignal.any([signal, cancel.signal]) }).catch(() => {});
      await sandbox.exec("until [ -e runs ]; do sleep 0.1; done", { signal });
      cancel.abort();
      await waiting;
      await sandbox.files.write("go", "", { signal });
      expectSame("its output", (await sandbox.exec(command, { id, signal })).stdout, "once\n");
      return "a command outlived its request, and ran once";
    },
  },
];
