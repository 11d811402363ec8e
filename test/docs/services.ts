import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { startGitServer } from "../sources/git-server.ts";
import { startServer } from "../sources/http-server.ts";
import { ADDRESSES, type World } from "../support/netns.ts";
import { buildImage } from "../support/registry.ts";

/** Speaks the Messages API. It makes a mistake, mends it once told, and answers with what the sandbox printed. */
async function scriptedModel(request, response) {
  const { model, messages, tools } = await json(request);
  const [result] = messages.at(-1).content;
  const id = `toolu_${messages.length}`;
  const call = (command: string) => ({ type: "tool_use", id, name: tools[0].name, input: { command } });
  const known = request.url === "/v1/messages" && request.headers.authorization === "Bearer model-key";
  if (!known || (messages.length > 1 && result.tool_use_id !== `toolu_${messages.length - 2}`)) {
    return response.writeHead(400).end();
  }
  let block = call("seq 100 >numbers; add-up numbers");
  if (result.is_error) block = call("awk '{ sum += $1 } END { printf sum }' numbers");
  else if (result.content)
    block = { type: "text", text: `It is ${JSON.parse(result.content).stdout}, at try ${(messages.length - 1) / 2}.` };
  const stop_reason = block.type === "text" ? "end_turn" : "tool_use";
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: "msg_1", type: "message", role: "assistant", model, content: [block], stop_reason, usage };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(message));
}

const adding = (operator: string) => `echo $(($1 ${operator} $2))\n`;

/** Stand-ins for what the examples reach, and the variables that name them. */
export async function startServices(world: World, folder: string) {
  const [git, model, image] = await Promise.all([startGitServer(), startServer(scriptedModel), buildImage(folder)]);
  for (const { url } of [git, model]) await world.forward(Number(new URL(url).port));
  await world.serve(["api.github.com"], ADDRESSES.public, ({ headers }, response) =>
    response.end(headers.authorization === "Bearer the-real-token" ? "signed in" : "refused"),
  );

  const repository = git.addRepository("app", {
    Makefile: "test:\n\ttest `sh add.sh 2 3` = 5\n",
    "add.sh": adding("-"),
  });
  for (const [name, operator] of Object.entries({ one: "*", two: "+", three: "/" })) {
    writeFileSync(join(repository.folder, "add.sh"), adding(operator));
    writeFileSync(join(folder, `${name}.patch`), `${repository.git("diff")}\n`);
  }
  execFileSync("skopeo", ["--insecure-policy", "copy", "-q", image, `docker-archive:${folder}/saved.tar`]);

  return {
    env: { GIT_URL: repository.url, MODEL_URL: model.url, PROJECT: folder, HOSTS_FILE: world.hostsFile },
    stop() {
      git.stop();
      model.stop();
    },
  };
}
