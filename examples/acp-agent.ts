// Runs an Agent Client Protocol agent in a sandbox, gives it one prompt, and prints what it says and does.
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Sandplane } from "sandplane";
import { spawn } from "sandplane/node";

const [name, prompt, command, ...args] = process.argv.slice(2);
if (!name || !prompt || !command) {
  console.error("usage: node acp-agent.ts SANDBOX_NAME PROMPT COMMAND [ARGUMENT...]");
  process.exit(2);
}

// Creating a name again returns the sandbox that has it.
const sandbox = await new Sandplane().sandboxes.create({ name });
// From here on it is as with `child_process.spawn`.
const child = spawn({ sandbox, command, args });
child.stderr.pipe(process.stderr);

/** The sandbox is the boundary, so the agent may do what it likes in there. */
function allow({ toolCall, options }: acp.RequestPermissionRequest): acp.RequestPermissionResponse {
  const option = options.find(({ kind }) => kind === "allow_once");
  console.log(`[${option ? "allowed" : "cancelled"}] ${toolCall.title}`);
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}

function show(update: acp.SessionUpdate): void {
  if (update.sessionUpdate === "tool_call") console.log(`\n[${update.kind}] ${update.title}`);
  if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
    process.stdout.write(update.content.text);
  }
}

try {
  const { stopReason } = await acp
    .client({ name: "example" })
    .onRequest(acp.methods.client.session.requestPermission, ({ params }) => allow(params))
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      await agent.request(acp.methods.agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
      return agent.buildSession("/workspace").withSession(async (session) => {
        session.prompt(prompt);
        for (;;) {
          const message = await session.nextUpdate();
          if (message.kind === "stop") return message.response;
          show(message.notification.update);
        }
      });
    });
  console.log(`\n[${stopReason}]`);
} finally {
  child.kill();
}
