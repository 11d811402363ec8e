import type { ImageContent } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { type CodeResult, type CodeRun, CreateRun } from "../../../../protocol/api/code.ts";
import { ExecId } from "../../../../protocol/api/execs.ts";
import { toBytes, toText } from "../../../../protocol/bytes.ts";
import { awaitRun, runCode } from "../../../code/runs.ts";
import { bothEnds, hint, PAGE_BYTES, wholeCharacters } from "../cut.ts";
import { READS, RUNS, SandboxId, type Tool, tool } from "../tool.ts";

const MOST_IMAGES = 4;
const IMAGE_LENGTH = 2 ** 20;
const Base64 = z.base64().min(1).max(IMAGE_LENGTH);
// biome-ignore lint/suspicious/noControlCharactersInRegex: a traceback's colours start with an escape
const COLOURS = /\x1b\[[\d;]*m/g;

function imageOf({ data }: CodeResult): ImageContent | undefined {
  for (const mimeType of ["image/png", "image/jpeg"]) {
    const image = Base64.safeParse(typeof data[mimeType] === "string" && data[mimeType].replaceAll("\n", "")).data;
    if (image) return { type: "image", mimeType, data: image };
  }
  return undefined;
}

function textOf({ data }: CodeResult): string {
  const value = data["text/markdown"] ?? data["application/json"] ?? data["text/plain"] ?? Object.keys(data).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The same run always gives the same bytes, so an offset in them can be read from later. */
function render({ status, stdout, stderr, results, error, truncated }: CodeRun): Uint8Array {
  const parts = [
    ["stdout", stdout],
    ["stderr", stderr],
    ...results.map((result) => ["result", textOf(result)]),
    ["error", error && `${error.traceback.replace(COLOURS, "")}\n${error.name}: ${error.value}`.trimStart()],
    ["note", truncated && "Some output was not kept. Write large output to a file."],
  ];
  return toBytes(`[${status}]${parts.map(([name, text]) => (text ? `\n[${name}]\n${text}` : "")).join("")}`);
}

const { code, language, timeoutMs } = CreateRun.shape;

export const codeTools: Tool[] = [
  tool(
    {
      ...{ name: "run_code", title: "Run code", annotations: RUNS },
      ...{ scope: "exec", action: "run.create", kind: "change" },
      description:
        "Runs code as a notebook's cell: variables and imports stay for the next call in the same language, until the " +
        "sandbox stops. Returns what it prints, the value of its last expression, and plots as images.",
      input: { sandboxId: SandboxId, code, language, timeoutMs },
    },
    async (caller, { sandboxId, ...request }) => {
      const run = await runCode(caller, sandboxId, request);
      const [whole, images] = [render(run), run.results.flatMap((result) => imageOf(result) ?? [])];
      const text = bothEnds(whole, whole.length, (offset, count) =>
        hint(`${count} bytes left out`, "read_run", { sandboxId, runId: run.id, offset }),
      );
      const unshown =
        images.length > MOST_IMAGES ? `\n[only ${MOST_IMAGES} images are shown: display the rest apart]` : "";
      const content = [{ type: "text" as const, text: text + unshown }, ...images.slice(0, MOST_IMAGES)];
      return { content, isError: run.status !== "ok" };
    },
  ),
  tool(
    {
      ...{ name: "read_run", title: "Read code's output", annotations: READS },
      ...{ scope: "read", action: "run.get", kind: "read" },
      description: `Reads up to ${PAGE_BYTES} bytes of what run_code left out.`,
      input: { sandboxId: SandboxId, runId: ExecId, offset: z.int().min(0).default(0).describe("In bytes.") },
    },
    async (caller, input) => {
      caller.note?.({ target: input.runId });
      const rest = render(await awaitRun(caller, { sandboxId: input.sandboxId, id: input.runId })).subarray(
        input.offset,
      );
      const page = wholeCharacters(rest.subarray(0, PAGE_BYTES));
      const next = { ...input, offset: input.offset + page.length };
      return toText(page) + (page.length < rest.length ? hint("there is more", "read_run", next) : "\n[end]");
    },
  ),
];
