import { type CallToolResult, McpError, ErrorCode as RpcCode } from "@modelcontextprotocol/sdk/types.js";
import type { ErrorCode, ErrorDetails } from "../../../protocol/errors.ts";
import type { Caller } from "../../access/caller.ts";
import type { Credential } from "../../access/credentials.ts";
import { excerpt } from "../../audit/details.ts";
import { disclose } from "../../db/database.ts";
import { enter, type HttpContext } from "../../http/enter.ts";
import { TOOLS } from "./tools/index.ts";

export interface Visit {
  context: HttpContext;
  credential: Credential;
  caller: Caller;
}

const NOT_ALLOWED = (): string => "Trying again will not help. Do without it, or tell the user what you need.";
const LATER = ({ retryAfterMs = 5000 }: ErrorDetails): string => `Try again in ${Math.ceil(retryAfterMs / 1000)} s.`;
const UNKNOWN = ({ execId }: ErrorDetails): string =>
  `The call may have had its effect. ${execId ? `Call read_output with execId ${execId}` : "Check that"} before you repeat it.`;

/** What a model should do next, where the message does not say. */
const ADVICE: Partial<Record<ErrorCode, (details: ErrorDetails) => string>> = {
  approval_required: ({ approvalId }) =>
    `Nothing was done. Ask the user to run \`sandplane approvals approve ${approvalId}\`, and then repeat this call with exactly the same arguments.`,
  unauthorized: () => "Ask the user for a new token in this server's settings.",
  forbidden: NOT_ALLOWED,
  profile_locked: NOT_ALLOWED,
  invalid: () => "Correct the arguments, and call again.",
  not_found: () => "list_sandboxes and list_files show what there is.",
  sandbox_paused: () => "Ask the user to run `sandplane resume` on it.",
  output_dropped: ({ firstOffset }) => `Call read_output with offset ${firstOffset} for what is left.`,
  quota_exceeded: () => "Delete a sandbox of yours that is no longer needed, or try again later.",
  disk_full: () => "Remove files, or create a sandbox with a larger limits.diskMb.",
  rate_limited: LATER,
  no_runner: LATER,
  runner_offline: UNKNOWN,
  disconnected: UNKNOWN,
};

function failure(cause: unknown): CallToolResult {
  const error = disclose(cause);
  const text = `${error.code}: ${error.message}\n${ADVICE[error.code]?.(error.details) ?? ""}`.trimEnd();
  return { isError: true, content: [{ type: "text", text }], _meta: { "sandplane/error": error.toJSON() } };
}

export async function callTool(
  { context, credential }: Visit,
  name: string,
  input: Record<string, unknown>,
): Promise<CallToolResult> {
  const tool = TOOLS.find((each) => each.name === name);
  if (!tool) throw new McpError(RpcCode.InvalidParams, `there is no tool ${excerpt(name)}`);
  const { action, kind, scope, inSandbox, forBound = inSandbox } = tool;
  const sandboxId = inSandbox && typeof input.sandboxId === "string" ? excerpt(input.sandboxId) : null;
  try {
    const answer = await enter(context, { credential, deed: { action, kind, sandboxId }, scope, forBound }, (caller) =>
      tool.run(caller, input, context),
    );
    return typeof answer === "string" ? { content: [{ type: "text", text: answer }] } : answer;
  } catch (cause) {
    return failure(cause);
  }
}
