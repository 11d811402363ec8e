import { z } from "zod";
import { FilePath } from "../../../../protocol/api/common.ts";
import { type FileInfo, ListQuery } from "../../../../protocol/api/files.ts";
import { toBytes, toText } from "../../../../protocol/bytes.ts";
import { WORKSPACE } from "../../../../protocol/guest.ts";
import { newId } from "../../../../protocol/ids.ts";
import { ask, gateChange } from "../../../files/files.ts";
import { fromBase64, refuseOversized } from "../../../http/parse.ts";
import { requireScope } from "../../../policy/policy.ts";
import { inSandbox } from "../../../sandboxes/start.ts";
import { readPart, writeWhole } from "../../small-files.ts";
import { hint, PAGE_BYTES, wholeCharacters } from "../cut.ts";
import { CHANGES, READS, SandboxId, type Tool, tool } from "../tool.ts";

const PAGE_ENTRIES = 200;
const FILE = { sandboxId: SandboxId, path: FilePath };
const Encoding = z.enum(["utf8", "base64"]).optional().describe("utf8 by default. base64 is for what is not text.");

/** Names are quoted, because one may hold a line break. */
function showEntry({ name, type, size, target }: FileInfo): string {
  const more = type === "file" ? ` ${size}` : target === undefined ? "" : ` -> ${JSON.stringify(target.slice(0, 256))}`;
  return `${type} ${JSON.stringify(name)}${more}`;
}

export const fileTools: Tool[] = [
  tool(
    {
      ...{ name: "read_file", title: "Read a file", annotations: READS },
      ...{ scope: "read", action: "files.read", kind: "read" },
      description: `Reads up to ${PAGE_BYTES} bytes of a file, and gives the call that reads on. To search a file, use exec.`,
      input: { ...FILE, offset: z.int().min(0).default(0).describe("In bytes."), encoding: Encoding },
    },
    async (caller, input) => {
      const { sandboxId, path, offset, encoding } = input;
      const isText = encoding !== "base64";
      // Base64 takes a model many more tokens.
      const { bytes, size } = await readPart(caller, { sandboxId, path }, offset, PAGE_BYTES / (isText ? 1 : 2));
      const shown = isText && offset + bytes.length < size ? wholeCharacters(bytes) : bytes;
      const [text, end] = [isText ? toText(shown) : shown.toBase64(), offset + shown.length];
      const mangled = isText && text.includes("\ufffd") && toBytes(text).toBase64() !== shown.toBase64();
      return [
        text || "[no bytes]",
        mangled ? hint("this is not UTF-8; for the exact bytes", "read_file", { ...input, encoding: "base64" }) : "",
        end < size ? hint(`${size - end} more bytes`, "read_file", { ...input, offset: end }) : "",
      ].join("");
    },
  ),
  tool(
    {
      ...{ name: "write_file", title: "Write a file", annotations: { ...CHANGES, idempotentHint: true } },
      ...{ scope: "write", action: "files.write", kind: "change" },
      description: "Creates or replaces a whole file, and makes its folders. To change a part of one, use edit_file.",
      input: { ...FILE, content: z.string(), encoding: Encoding },
    },
    async (caller, { content, encoding, ...file }) => {
      const bytes = encoding === "base64" ? fromBase64(content, "content") : toBytes(content);
      await writeWhole(caller, file, bytes);
      return `Wrote ${bytes.length} bytes.`;
    },
  ),
  tool(
    {
      ...{ name: "edit_file", title: "Edit a file", annotations: CHANGES },
      ...{ scope: "write", action: "files.edit", kind: "change" },
      description:
        "Replaces oldText with newText in a file, and leaves every other byte as it is. oldText must match exactly, " +
        "white space included, and only once unless replaceAll is set. Write line breaks as \\n, even if the file has CRLF.",
      input: { ...FILE, oldText: z.string().min(1), newText: z.string(), replaceAll: z.boolean().default(false) },
    },
    async (caller, input) => {
      // Whether an edit succeeds tells what the file holds.
      requireScope(caller, "read");
      refuseOversized([input.oldText, input.newText], "oldText and newText");
      const edit = { ...input, changeId: newId("rq") };
      await gateChange(caller, "files.edit", edit);
      const { result } = await inSandbox(caller, edit.sandboxId, (runner) => runner.request("files.edit", edit));
      return `Replaced ${result.replaced} ${result.replaced === 1 ? "occurrence" : "occurrences"}.`;
    },
  ),
  tool(
    {
      ...{ name: "list_files", title: "List a folder", annotations: READS },
      ...{ scope: "read", action: "files.list", kind: "read" },
      description: "Lists one folder by name: each entry's type, name and size in bytes.",
      input: { sandboxId: SandboxId, path: FilePath.default(WORKSPACE), cursor: ListQuery.shape.cursor },
    },
    async (caller, input) => {
      const { items, nextCursor: cursor } = await ask(caller, "files.list", { ...input, limit: PAGE_ENTRIES });
      const more = cursor ? hint("there are more", "list_files", { ...input, cursor }) : "";
      return (items.map(showEntry).join("\n") || "The folder is empty.") + more;
    },
  ),
];
