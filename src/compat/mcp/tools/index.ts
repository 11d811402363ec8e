import type { Tool } from "../tool.ts";
import { codeTools } from "./code.ts";
import { execTools } from "./execs.ts";
import { fileTools } from "./files.ts";
import { sandboxTools } from "./sandboxes.ts";

export const TOOLS: Tool[] = [...sandboxTools, ...execTools, ...codeTools, ...fileTools];
