import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { BUN_IN_GUEST } from "../../runners/backends/runtime.ts";
import { startCli } from "../clients/cli.ts";
import { PACKAGE } from "../support/runner.ts";
import { useLinks } from "./support.ts";

const the = useLinks();

/** The CLI's arguments for running a package's program in a sandbox, which has Bun but may have no Node. */
async function installed(program) {
  const entryPoints = [join(PACKAGE, "node_modules", program)];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, platform: "node", format: "esm" });
  const sandbox = await the.sandbox();
  await sandbox.exec("cat >program.js", { stdin: outputFiles[0].text });
  return ["exec", sandbox.id, "-i", "--env", "NAMED", "--", BUN_IN_GUEST, "program.js"];
}

test("the ACP client completes a turn, with its permission request, across both cuts", async () => {
  const cli = startCli(await installed("acp-examples/dist/examples/agent.js"), { ...the.env, NAMED: "" });
  const stream = acp.ndJsonStream(Writable.toWeb(cli.child.stdin), Readable.toWeb(cli.child.stdout));
  const said = [];
  function permit({ params }) {
    the.clientLink.cut();
    return {
      outcome: { outcome: "selected", optionId: params.options.find(({ kind }) => kind === "allow_once").optionId },
    };
  }
  async function turn(session) {
    session.prompt("Hello");
    for (;;) {
      const message = await session.nextUpdate();
      if (message.kind === "stop") return message.response;
      if (said.push(message.notification.update.content?.text) === 1) the.runnerLink.cut();
    }
  }
  const response = await acp
    .client({ name: "test" })
    .onRequest(acp.methods.client.session.requestPermission, permit)
    .connectWith(stream, async (agent) => {
      await agent.request(acp.methods.agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
      return agent.buildSession("/workspace").withSession(turn);
    });
  expect([response.stopReason, said.at(-1)]).toEqual(["end_turn", expect.stringContaining("successfully updated")]);
});

test("the MCP client uses server-everything across both cuts, and nothing of ours leaks in", async () => {
  const args = await installed("@modelcontextprotocol/server-everything/dist/transports/stdio.js");
  const [client, errors] = [new Client({ name: "test", version: "1" }), []];
  client.onerror = (error) => errors.push(error);
  onTestFinished(() => client.close());
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [join(PACKAGE, "bin/sandplane.js"), ...args],
      env: { ...the.env, NAMED: "passed", UNNAMED: "private" },
    }),
  );
  const call = async (name, input = {}) => (await client.callTool({ name, arguments: input })).content[0].text;
  const env = JSON.parse(await call("get-env"));
  expect(Object.keys(env).sort()).toEqual(["HOME", "LANG", "LOGNAME", "NAMED", "PATH", "SHELL", "USER"]);
  expect(env).toMatchObject({ NAMED: "passed", HOME: "/home/user" });
  const message = "é🙂\n0123456789abc".repeat(15_000);
  for (const link of [the.runnerLink, the.clientLink]) {
    const echoes = Array.from({ length: 4 }, () => call("echo", { message }));
    await echoes[0];
    link.cut();
    echoes.push(call("echo", { message }));
    for (const echo of await Promise.all(echoes)) expect(echo === `Echo: ${message}`).toBe(true);
  }
  expect(errors).toEqual([]);
});

test("run -i answers line by line, passes signals on, and ends with the command while stdin is open", async () => {
  const script = "trap 'echo usr1' USR1; trap 'exit 9' TERM; while :; do read -t 0.1 l && echo got $l; done";
  const cli = startCli(["run", "-i", "-c", script], the.env);
  cli.child.stdin.write("one\n");
  await cli.printed("got one\n");
  cli.child.kill("SIGUSR1");
  await cli.printed("usr1\n");
  cli.child.kill("SIGTERM");
  expect(await cli.done).toMatchObject({ code: 9, stdout: "got one\nusr1\n", stderr: "" });
});
