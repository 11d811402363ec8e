import type { Page } from "../../protocol/api/common.ts";
import type { Sandbox } from "../../protocol/api/sandboxes.ts";
import type { Contender, ExecResult } from "../contender.ts";
import { SANDBOXES } from "../product/rest-api.ts";

export function rhemaDoor(native: Contender, token: string): Contender {
  const call = <Answer>(session: string, verb: string, body: object): Promise<Answer> =>
    native.http.json<Answer>("POST", `/rhema/${session}/${verb}`, body, { "x-rhema-token": token });

  async function exec(session: string, argv: string[]): Promise<ExecResult> {
    const answer = await call<{ exit_code: number }>(session, "exec", { command: argv.join(" "), timeout_secs: 30 });
    return { exitCode: answer.exit_code, stdoutBytes: null };
  }

  return {
    ...native,
    name: "rhema",
    // A session is made on its first use.
    create: async () => crypto.randomUUID(),
    exec,
    stream: exec,
    writeFile: async (session, path, bytes) =>
      void (await call(session, "put", { path, content_base64: bytes.toString("base64") })),
    readFile: async (session, path) =>
      Buffer.from((await call<{ content_base64: string }>(session, "get", { path })).content_base64, "base64"),
    async remove(session) {
      const { items } = await native.http.json<Page<Sandbox>>("GET", `${SANDBOXES}?name=${session}`);
      for (const { id } of items) await native.remove(id);
    },
  };
}
