import type { CallToolResult, Tool as Description, ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import type { Scope } from "../../../protocol/api/access.ts";
import type { Caller } from "../../access/caller.ts";
import type { Deed } from "../../audit/audited.ts";
import { detailsOf } from "../../audit/details.ts";
import type { HttpContext } from "../../http/enter.ts";
import { parse } from "../../http/parse.ts";

export const SandboxId = z.string().min(1).max(64).describe("The id from create_sandbox or list_sandboxes.");

export const READS = { readOnlyHint: true, openWorldHint: false };
export const ADDS = { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false };
export const CHANGES = { ...ADDS, destructiveHint: true };
/** A sandbox may have the network. */
export const RUNS = { ...CHANGES, openWorldHint: true };

/** Its `scope` and `action` are those of the native route that does the same. */
interface Policy extends Pick<Deed, "action" | "kind"> {
  name: string;
  scope: Scope;
  /** Whether a token that is bound to a sandbox may call it. By default, if it names a sandbox. */
  forBound?: boolean;
}

interface ToolSpec<Shape> extends Policy {
  title: string;
  description: string;
  annotations: ToolAnnotations;
  input: Shape;
}

type Answer = Promise<string | CallToolResult>;

export interface Tool extends Policy {
  inSandbox: boolean;
  describe(): Description;
  run(caller: Caller, input: unknown, context: HttpContext): Answer;
}

export function tool<Shape extends z.ZodRawShape>(
  { title, description, annotations, input, ...policy }: ToolSpec<Shape>,
  handler: (caller: Caller, input: z.output<z.ZodObject<Shape>>, context: HttpContext) => Answer,
): Tool {
  const schema = z.strictObject(input);
  let inputSchema: Description["inputSchema"] | undefined;
  return {
    ...policy,
    inSandbox: "sandboxId" in input,
    describe() {
      inputSchema ??= z.toJSONSchema(schema, { io: "input" }) as Description["inputSchema"];
      return { name: policy.name, title, description, inputSchema, annotations };
    },
    run(caller, given, context) {
      const checked = parse(schema, given, "arguments");
      caller.note?.({ details: detailsOf({ ...checked, sandboxId: undefined }) });
      return handler(caller, checked as z.output<z.ZodObject<Shape>>, context);
    },
  };
}
