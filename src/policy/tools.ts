import type { CreateExec } from "../../protocol/api/execs.ts";
import type { Parameter, Tool } from "../../protocol/api/profiles.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { WORKSPACE } from "../../protocol/guest.ts";
import { absolute, isWithin } from "../../protocol/paths.ts";

const SLOT = /\{([a-z][a-z\d_-]*)\}/g;
const USUAL_LENGTH = 4096;

const invalid = (field: string, problem: string): SandplaneError =>
  new SandplaneError("invalid", `${field}: ${problem}`, { field });

function problemWith(parameter: Parameter, value: unknown): string | undefined {
  if (value === undefined) return "is missing";
  if (parameter.type === "enum")
    return parameter.values.includes(value as string) ? undefined : `must be one of ${parameter.values.join(", ")}`;
  if (parameter.type === "integer") {
    const { min = 0, max = Number.MAX_SAFE_INTEGER } = parameter;
    return /^-?\d{1,16}$/.test(`${value}`) && Number(value) >= min && Number(value) <= max
      ? undefined
      : `must be a whole number from ${min} to ${max}`;
  }
  if (typeof value !== "string") return "must be text";
  if (parameter.type === "path") {
    const inside = value !== "" && !value.split("/").includes("..") && isWithin(WORKSPACE, absolute(value));
    return inside ? undefined : `must be a path in ${WORKSPACE}, without ..`;
  }
  const { maxLength = USUAL_LENGTH, allowDash } = parameter;
  if (value.length > maxLength) return `is limited to ${maxLength} characters`;
  return value.startsWith("-") && !allowDash
    ? "must not start with -, which a program would take for an option"
    : undefined;
}

/** Each parameter stays inside the argument that names it, and is never read as a template itself. */
export function argvOf({ argv, params = {} }: Tool, given: NonNullable<CreateExec["params"]>): string[] {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(params, name));
  if (unknown !== undefined) throw invalid(`params.${unknown}`, "this tool has no such parameter");
  const values = new Map<string, string>();
  for (const [name, parameter] of Object.entries(params)) {
    const value = Object.hasOwn(given, name) ? given[name] : parameter.default;
    const problem = problemWith(parameter, value);
    if (problem) throw invalid(`params.${name}`, problem);
    values.set(name, parameter.type === "path" ? absolute(`${value}`) : `${value}`);
  }
  return argv.map((argument) => argument.replace(SLOT, (slot, name) => values.get(name) ?? slot));
}

/** Refuses, when a profile is stored, what could never run or would let a parameter choose the program. */
export function checkTool(name: string, { argv, params = {} }: Tool): void {
  const slotsIn = (argument = ""): string[] => [...argument.matchAll(SLOT)].map(([, slot = ""]) => slot);
  for (const [key, parameter] of Object.entries(params)) {
    const field = `tools.${name}.params.${key}`;
    if (slotsIn(argv[0]).includes(key)) throw invalid(field, "must not be in the program's name");
    if (!argv.flatMap(slotsIn).includes(key)) throw invalid(field, `is not used: write {${key}} in argv`);
    const problem = parameter.default !== undefined && problemWith(parameter, parameter.default);
    if (problem) throw invalid(`${field}.default`, problem);
  }
}
