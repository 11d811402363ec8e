import { z } from "zod";
import { Argument, FilePath } from "../../../protocol/api/common.ts";
import { GitSeed } from "../../../protocol/api/sources.ts";
import { withDeadline } from "../../../protocol/async.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Caller } from "../../access/caller.ts";
import { detailsOf } from "../../audit/details.ts";
import { fromBase64, parse, readJson } from "../../http/parse.ts";
import { seedSandbox } from "../../sandboxes/seed.ts";
import { type DoorRoute, type DoorSpec, doorRoute } from "../door.ts";
import { readPart, writeWhole } from "../small-files.ts";
import { RHEMA_DOOR, TOO_SLOW } from "./door.ts";
import { runCommand } from "./exec.ts";
import { inSession } from "./sessions.ts";

const SEED_MS = 300_000;
const DONE = { error: null };

/** The session's root is the workspace, which is where a relative path starts. */
const Path = z
  .string()
  .refine((path) => !path.split("/").includes(".."), "must not hold ..")
  .transform((path) => path.replace(/^\/+/, "") || ".")
  .pipe(FilePath);

const Exec = z
  .object({
    command: Argument.min(1),
    cwd: Path.nullish(),
    timeout_secs: z
      .number()
      .positive()
      .max(LIMITS.timeoutMs / 1000)
      .nullish(),
  })
  .transform(({ command, cwd, timeout_secs: seconds }) => ({
    command,
    cwd: cwd ?? ".",
    timeoutMs: seconds ? Math.ceil(seconds * 1000) : undefined,
  }));

const Put = z
  .object({ path: Path, content_base64: z.string() })
  .transform(({ path, content_base64 }) => ({ path, bytes: fromBase64(content_base64, "content_base64") }));

const Get = z.object({ path: Path });

const Seed = z
  .object({ git: GitSeed.shape.url.nullish(), tarball_base64: z.string().min(1).nullish() })
  .refine(({ git, tarball_base64 }) => !git !== !tarball_base64, "give either git or tarball_base64")
  .transform(({ git, tarball_base64 }) =>
    git ? { git: { url: git } } : { tarball: { base64: tarball_base64 ?? "" } },
  );

/** The body is checked first, so that a bad request makes no sandbox. */
function sessionRoute<Body extends Record<string, unknown>>(
  verb: string,
  spec: Pick<DoorSpec, "scope" | "action" | "kind">,
  schema: z.ZodType<Body>,
  work: (caller: Caller, sandboxId: string, body: Body) => Promise<unknown>,
): DoorRoute {
  const route = { ...spec, method: "post", path: `/rhema/{session}/${verb}`, forBound: true } as const;
  return doorRoute(RHEMA_DOOR, route, async ({ caller, params, context }) => {
    const body = parse(schema, await readJson(context.req.raw), "body");
    caller.note?.({ details: detailsOf(body) });
    const session = { name: params.session, caller, context, credential: RHEMA_DOOR.credential(context) };
    return (await inSession(session, (sandboxId) => work(caller, sandboxId, body))) ?? DONE;
  });
}

async function getFile(caller: Caller, sandboxId: string, { path }: { path: string }): Promise<object> {
  const { bytes, size } = await readPart(caller, { sandboxId, path }, 0, LIMITS.inlineBodyBytes);
  if (size > bytes.length)
    throw new SandplaneError("too_large", `${path}: get is limited to ${LIMITS.inlineBodyBytes} bytes`);
  return { content_base64: bytes.toBase64(), ...DONE };
}

export const rhemaRoutes: DoorRoute[] = [
  doorRoute(
    RHEMA_DOOR,
    { method: "get", path: "/rhema/healthz", scope: "any", forBound: true, action: "rhema.health", kind: "look" },
    async () => ({ ok: true }),
  ),
  sessionRoute("exec", { scope: "exec", action: "exec.start", kind: "change" }, Exec, runCommand),
  sessionRoute("put", { scope: "write", action: "files.write", kind: "change" }, Put, (caller, sandboxId, file) =>
    writeWhole(caller, { sandboxId, path: file.path }, file.bytes),
  ),
  sessionRoute("get", { scope: "read", action: "files.read", kind: "read" }, Get, getFile),
  sessionRoute("seed", { scope: "write", action: "sandbox.seed", kind: "change" }, Seed, (caller, sandboxId, seed) =>
    withDeadline(seedSandbox(caller, sandboxId, seed), SEED_MS, () => TOO_SLOW),
  ),
];
