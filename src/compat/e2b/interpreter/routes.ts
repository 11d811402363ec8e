import { z } from "zod";
import { ContextId, CreateRun, Language } from "../../../../protocol/api/code.ts";
import { Env, FilePath } from "../../../../protocol/api/common.ts";
import { homeContext } from "../../../../protocol/code.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import { USER } from "../../../../protocol/guest.ts";
import { detailsOf, excerpt } from "../../../audit/details.ts";
import { changeContext, createContext, listContexts } from "../../../code/contexts.ts";
import { parse, readJson } from "../../../http/parse.ts";
import { type Door, type DoorInput, type DoorRoute, doorRoute } from "../../door.ts";
import { autoResuming } from "../api/away.ts";
import { sandboxDoor } from "../doors.ts";
import { resolvePath } from "../files/paths.ts";
import { execute } from "./execute.ts";

const Execute = z.object({
  code: CreateRun.shape.code,
  context_id: ContextId.nullish(),
  language: z.string().max(100).nullish(),
  env_vars: Env.nullish(),
});
const NewContext = z.object({ language: Execute.shape.language, cwd: FilePath.nullish() });

const ALIASES = new Map([
  ["js", "javascript"],
  ["ts", "typescript"],
]);

/** E2B has these from a sandbox's start. */
const ALWAYS = (["python", "javascript"] as const).map((language) => ({
  id: homeContext(language),
  language,
  cwd: USER.home,
}));

function languageOf(name: string | null | undefined): Language {
  if (!name) return "python";
  const plain = name.trim().toLowerCase();
  const { data } = Language.safeParse(ALIASES.get(plain) ?? plain);
  if (data) return data;
  throw new SandplaneError("not_supported", `language ${name} is not supported: use ${Language.options.join(", ")}`);
}

/** The SDK takes 502 for a sandbox that has gone, and 404 for a context that is not there. */
const refusal: Door["refusal"] = ({ code, status, message }) => {
  const gone = code === "sandbox_paused" || (code === "not_found" && !message.startsWith("there is no context"));
  return new Response(message, { status: gone ? 502 : status });
};

const RUNS = sandboxDoor(refusal);
/** The SDK sends only the traffic pass with these, and none of them starts a process. */
const CONTEXTS = sandboxDoor(refusal, "spt");

const changing =
  (action: "restart" | "delete") =>
  ({ caller, sandboxId, params }: DoorInput<"{contextId}">): Promise<void> => {
    caller.note?.({ target: excerpt(params.contextId) });
    return autoResuming(caller, sandboxId, () => changeContext(caller, sandboxId, params.contextId, action));
  };

const CHANGE = { kind: "change", scope: "exec" } as const;

export const e2bInterpreterRoutes: DoorRoute[] = [
  doorRoute(
    RUNS,
    { method: "post", path: "/execute", action: "run.create", ...CHANGE },
    async ({ caller, sandboxId, context }) => {
      const { code, context_id, language, env_vars } = parse(Execute, await readJson(context.req.raw), "body");
      if (context_id && language) throw new SandplaneError("invalid", "give either language or context_id");
      const contextId = context_id || homeContext(languageOf(language));
      return execute(caller, sandboxId, { code, contextId, env: env_vars ?? undefined });
    },
  ),
  doorRoute(
    CONTEXTS,
    { method: "post", path: "/contexts", action: "context.create", ...CHANGE },
    async ({ caller, sandboxId, context }) => {
      const { language, cwd } = parse(NewContext, await readJson(context.req.raw), "body");
      const asked = { language: languageOf(language), cwd: resolvePath(cwd ?? "", "user") };
      const made = await autoResuming(caller, sandboxId, () => createContext(caller, sandboxId, asked));
      caller.note?.({ target: made.id, details: detailsOf(asked) });
      return made;
    },
  ),
  doorRoute(
    CONTEXTS,
    { method: "get", path: "/contexts", action: "context.list", kind: "read", scope: "read" },
    async ({ caller, sandboxId }) => {
      const listed = await autoResuming(caller, sandboxId, () => listContexts(caller, sandboxId));
      return [...ALWAYS, ...listed.filter(({ id }) => !ALWAYS.some((each) => each.id === id))];
    },
  ),
  doorRoute(
    CONTEXTS,
    { method: "post", path: "/contexts/{contextId}/restart", action: "context.restart", ...CHANGE },
    changing("restart"),
  ),
  doorRoute(
    CONTEXTS,
    { method: "delete", path: "/contexts/{contextId}", action: "context.delete", ...CHANGE },
    changing("delete"),
  ),
];
