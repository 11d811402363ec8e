import { z } from "zod";
import { Argument } from "../../../../protocol/api/common.ts";
import { CreateExec, type Exec, ExecId, type ExecSummary, KillExec } from "../../../../protocol/api/execs.ts";
import { toBytes, toText } from "../../../../protocol/bytes.ts";
import { newId } from "../../../../protocol/ids.ts";
import { killExec, startExec } from "../../../execs/execs.ts";
import { parse } from "../../../http/parse.ts";
import { bothEnds, hint, PAGE_BYTES, wholeCharacters } from "../cut.ts";
import { readPage } from "../output.ts";
import { CHANGES, READS, RUNS, SandboxId, type Tool, tool } from "../tool.ts";

/** Most clients give up on a call after a minute. */
const LONGEST_WAIT_MS = 50_000;
const EXEC = { sandboxId: SandboxId, execId: ExecId.describe("From exec.") };

function tellEnd({ end }: ExecSummary): string {
  if (!end) return "still running";
  if (end.reason === "exited") return `exit code ${end.exitCode}`;
  if (end.reason === "signaled") return `ended by ${end.signal}`;
  if (end.reason === "timed_out") return "timed out, and was killed: give a larger timeoutMs, or background: true";
  return end.reason.replaceAll("_", " ") + ("message" in end ? `: ${end.message}` : "");
}

function tellExec(exec: Exec): string {
  const streams = (["stdout", "stderr"] as const).map((stream) => {
    const text = bothEnds(Uint8Array.fromBase64(exec[stream]), exec[`${stream}Bytes`], (offset, count) =>
      hint(`${count} bytes left out`, "read_output", { sandboxId: exec.sandboxId, execId: exec.id, stream, offset }),
    );
    return text && `\n[${stream}]\n${text}`;
  });
  return `[${tellEnd(exec)}]${streams.join("")}`;
}

const { cwd, env, user, timeoutMs, tool: profileTool, params } = CreateExec.shape;

export const execTools: Tool[] = [
  tool(
    {
      ...{ name: "exec", title: "Run a command", annotations: RUNS },
      ...{ scope: "exec", action: "exec.start", kind: "change" },
      description:
        "Runs a shell command in a sandbox, and returns its exit code and output. Each call is a new shell in /workspace: " +
        "files stay, but cd and variables do not. Of long output you get both ends, and the call that reads the rest. " +
        "For a server, or work of more than a minute, set background.",
      input: {
        sandboxId: SandboxId,
        command: Argument.min(1).optional().describe("Run by bash. Needed, unless the sandbox runs only named tools."),
        cwd,
        env,
        user,
        stdin: z.string().optional(),
        timeoutMs: timeoutMs.describe("Kills it after this long. By default 30000, or never in the background."),
        background: z.boolean().optional().describe("Returns at once, with an execId for read_output and kill_exec."),
        tool: profileTool.describe("Instead of command, in a sandbox whose description names the tools that it runs."),
        params,
      },
    },
    async (caller, { sandboxId, background, stdin, ...given }) => {
      const id = newId("ex");
      caller.note?.({ target: id });
      // Text would not say how many bytes it stands for.
      const transfer = { encoding: "base64", stdin: stdin && toBytes(stdin).toBase64() };
      const request = parse(CreateExec, { ...given, ...transfer, id, wait: !background }, "command");
      const exec = await startExec(caller, sandboxId, request);
      if (!("end" in exec)) return `Started.${hint("for its output", "read_output", { sandboxId, execId: id })}`;
      return { content: [{ type: "text", text: tellExec(exec) }], isError: exec.end?.reason !== "exited" };
    },
  ),
  tool(
    {
      ...{ name: "read_output", title: "Read a command's output", annotations: READS },
      ...{ scope: "read", action: "exec.stdout", kind: "read" },
      description: `Reads up to ${PAGE_BYTES} bytes of a running or ended command's output. At the end of it, says how the command ended.`,
      input: {
        ...EXEC,
        stream: z.enum(["stdout", "stderr"]).default("stdout"),
        offset: z.int().min(0).default(0).describe("In bytes."),
        waitMs: z.int().min(0).max(LONGEST_WAIT_MS).default(0).describe("Waits this long for the end or a full page."),
      },
    },
    async (caller, { sandboxId, execId, stream, offset, waitMs }) => {
      caller.note?.({ target: execId });
      const { bytes, summary } = await readPage(caller, { sandboxId, id: execId }, stream, offset, waitMs);
      if (summary?.end) return `${toText(bytes)}\n[${tellEnd(summary)}]`;
      const shown = wholeCharacters(bytes);
      const next = { sandboxId, execId, stream, offset: offset + shown.length };
      return toText(shown) + hint(bytes.length < PAGE_BYTES ? "still running" : "there is more", "read_output", next);
    },
  ),
  tool(
    {
      ...{ name: "kill_exec", title: "End a command", annotations: CHANGES },
      ...{ scope: "exec", action: "exec.kill", kind: "change" },
      description: "Ends a background command, with all the processes that it started.",
      input: { ...EXEC, ...KillExec.shape },
    },
    async (caller, { sandboxId, execId, signal = "SIGKILL" }) => {
      caller.note?.({ target: execId });
      await killExec(caller, { sandboxId, id: execId }, signal);
      return `Sent ${signal}.`;
    },
  ),
];
