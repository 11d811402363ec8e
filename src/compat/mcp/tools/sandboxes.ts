import { z } from "zod";
import { Name, PageQuery } from "../../../../protocol/api/common.ts";
import { CreatePreview } from "../../../../protocol/api/previews.ts";
import { CreateSandbox, type Sandbox } from "../../../../protocol/api/sandboxes.ts";
import { GitSeed } from "../../../../protocol/api/sources.ts";
import { createPreview } from "../../../previews/previews.ts";
import { deleteSandbox } from "../../../sandboxes/change.ts";
import { createSandbox } from "../../../sandboxes/create.ts";
import { listSandboxes } from "../../../sandboxes/lookup.ts";
import { viewSandbox } from "../../../sandboxes/view.ts";
import { hint } from "../cut.ts";
import { ADDS, CHANGES, READS, SandboxId, type Tool, tool } from "../tool.ts";

const PAGE_SANDBOXES = 50;

function show({ id, name, state, profile, expiresAt, description }: Sandbox): string {
  return JSON.stringify({ sandboxId: id, name, state, profile, expiresAt, description });
}

const { name, image, env, ttlMs, limits } = CreateSandbox.shape;

export const sandboxTools: Tool[] = [
  tool(
    {
      ...{ name: "create_sandbox", title: "Create a sandbox", annotations: { ...ADDS, openWorldHint: true } },
      ...{ scope: "sandboxes", action: "sandbox.create", kind: "change" },
      description:
        "Creates an isolated Linux sandbox, and returns the sandboxId that the other tools take. Use one for a whole task. " +
        "No argument is needed. It stops when idle and starts again by itself, and its files stay until it is deleted.",
      input: {
        name,
        profile: Name.optional().describe(
          "default has no network, network_basic has it, and workstation has network, sudo and more memory.",
        ),
        image,
        network: z.enum(["off", "on"]).optional().describe("As the profile says, by default."),
        env,
        limits,
        ttlMs: ttlMs.describe("Deletes the sandbox this many milliseconds from now."),
        git: GitSeed.pick({ url: true, ref: true, depth: true }).optional().describe("Is cloned into /workspace."),
      },
    },
    async (caller, { git, ...request }) => {
      const { sandbox } = await createSandbox(caller, { ...request, ...(git && { seed: { git } }) });
      caller.note?.({ sandboxId: sandbox.id });
      return show(viewSandbox(sandbox));
    },
  ),
  tool(
    {
      ...{ name: "list_sandboxes", title: "List sandboxes", annotations: READS },
      ...{ scope: "read", action: "sandbox.list", kind: "look", forBound: true },
      description: "Lists the sandboxes that you can use, newest first. Others may have made some of them.",
      input: { name: Name.optional().describe("Only the one with this name."), cursor: PageQuery.shape.cursor },
    },
    async (caller, query) => {
      const { items, nextCursor: cursor } = await listSandboxes(caller, { ...query, limit: PAGE_SANDBOXES });
      const more = cursor ? hint("there are more", "list_sandboxes", { ...query, cursor }) : "";
      return (items.map(show).join("\n") || "There are no sandboxes.") + more;
    },
  ),
  tool(
    {
      ...{ name: "delete_sandbox", title: "Delete a sandbox", annotations: { ...CHANGES, idempotentHint: true } },
      ...{ scope: "sandboxes", action: "sandbox.delete", kind: "change" },
      description: "Ends a sandbox's processes and deletes all its files, for good.",
      input: { sandboxId: SandboxId },
    },
    async (caller, { sandboxId }) => {
      await deleteSandbox(caller, sandboxId);
      return `Deleted ${sandboxId}.`;
    },
  ),
  tool(
    {
      ...{ name: "preview", title: "Link to a port", annotations: { ...ADDS, openWorldHint: true } },
      ...{ scope: "exec", action: "preview.create", kind: "change" },
      description:
        "Returns a link at which the user can open a web server of the sandbox in a browser. Start the server with exec " +
        "and background: true. The link holds a secret, and works for whoever has it.",
      input: { sandboxId: SandboxId, ...CreatePreview.omit({ public: true }).shape },
    },
    async (caller, { sandboxId, ...request }, { req }) => {
      const { id, url, expiresAt } = await createPreview(caller, new URL(req.url), sandboxId, request);
      caller.note?.({ target: id });
      return JSON.stringify({ url, expiresAt });
    },
  ),
];
