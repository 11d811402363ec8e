import { randomBytes } from "node:crypto";
import { hasCode, messageOf } from "../../../protocol/errors.ts";
import { type SandboxHandle, Sandplane } from "../../sdk/index.ts";
import { type Check, expectSame, type Status, type Subject, Verdict } from "./check.ts";
import { PLANE_CHECKS } from "./plane.ts";
import { PREVIEWS_CHECK } from "./previews.ts";
import { newSandbox, SANDBOX_CHECKS } from "./sandbox.ts";
import { TRANSPORT_CHECKS } from "./transport.ts";

const CHECK_MS = 120_000;
const UNDO_MS = 15_000;

export interface Outcome {
  name: string;
  status: Status;
  detail: string;
  fix?: string;
}

function allChecks(): Check[] {
  let sandbox: SandboxHandle;
  const first: Check = {
    name: "exec",
    needs: "runners",
    fix: "The tenant needs quota, and a runner room, for two default sandboxes. Run `sandplane doctor` on the runner.",
    async run(subject) {
      sandbox = await newSandbox(subject, subject.name);
      expectSame("the output", (await sandbox.exec("echo hello", { signal: subject.signal })).stdout, "hello\n");
      return `a sandbox ran a command, under ${sandbox.info.isolation}`;
    },
  };
  const rest = [...TRANSPORT_CHECKS, PREVIEWS_CHECK, ...SANDBOX_CHECKS].map(
    (check): Check => ({ ...check, needs: first.name, run: (subject) => check.run({ ...subject, sandbox }) }),
  );
  return [...PLANE_CHECKS, first, ...rest];
}

async function attempt({ name, fix, run }: Check, subject: Subject): Promise<Outcome> {
  const [over, limitMs] = [new AbortController(), CHECK_MS + subject.idleMs];
  const timer = setTimeout(() => over.abort(), limitMs);
  const signal = AbortSignal.any([subject.signal, over.signal]);
  try {
    return { name, status: "ok", detail: await run({ ...subject, signal }) };
  } catch (error) {
    if (subject.signal.aborted) return { name, status: "skipped", detail: "interrupted" };
    if (signal.aborted) return { name, status: "failed", detail: `no answer in ${limitMs / 1000} s`, fix };
    if (error instanceof Verdict) return { name, status: error.status, detail: error.message, fix: error.fix ?? fix };
    if (hasCode(error, "forbidden"))
      return { name, status: "skipped", detail: error.message, fix: "Use the admin token." };
    return { name, status: "failed", detail: messageOf(error), fix };
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}

/** Runs every check whose ground holds, and then removes what they made. */
export async function* examine(given: Pick<Subject, "url" | "token" | "idleMs" | "signal">): AsyncGenerator<Outcome> {
  // Retries would hide what is being looked for.
  const access = { url: given.url, token: given.token || "none", retryMs: 0 };
  const made: Array<Parameters<Subject["undo"]>> = [];
  const name = `doctor_${randomBytes(6).toString("hex")}`;
  const subject: Subject = { ...given, name, plane: new Sandplane(access), undo: (...step) => made.unshift(step) };
  const passed = new Set<string | undefined>([undefined]);
  const left: string[] = [];
  try {
    for (const check of allChecks()) {
      if (given.signal.aborted) break;
      const skipped: Outcome = { name: check.name, status: "skipped", detail: `it needs "${check.needs}" to pass` };
      const outcome = passed.has(check.needs) ? await attempt(check, subject) : skipped;
      if (outcome.status === "ok" || outcome.status === "warning") passed.add(check.name);
      yield outcome;
    }
  } finally {
    const plane = new Sandplane({
      ...access,
      retryMs: UNDO_MS,
      fetch: (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(UNDO_MS) }),
    });
    for (const [what, work] of made)
      await work(plane).catch((error) => hasCode(error, "not_found", "forbidden") || left.push(what));
  }
  if (left.length > 0)
    yield { name: "clean-up", status: "failed", detail: `left ${left.join(", ")}`, fix: "Delete them." };
}
